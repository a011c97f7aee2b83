find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS Arrays.cpp Module.cpp)
target_link_libraries(_native PRIVATE statelift Python::NumPy)

# The build folder holds the whole package, so that it can be imported from there.
set(package ${CMAKE_CURRENT_BINARY_DIR}/statelift)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/statelift statelift/*.py*)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/statelift/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _native statelift LIBRARY DESTINATION statelift)
  set(site_packages lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
  set_target_properties(statelift-command statelift-opt PROPERTIES
                        INSTALL_RPATH "$ORIGIN/../${site_packages}/statelift")
  install(TARGETS statelift-command statelift-opt RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
