find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
require_found(Python_Interpreter_FOUND Python_Development.Module_FOUND)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_native PRIVATE statelift Python::NumPy)
target_compile_definitions(_native PRIVATE STATELIFT_VERSION="${PROJECT_VERSION}")
target_link_options(_native PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# The build folder holds the whole package, so that it can be imported from there.
set(package ${CMAKE_CURRENT_BINARY_DIR}/statelift)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/statelift statelift/*.py*
     statelift/_jax)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/statelift/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/statelift ${package}/statelift SYMBOLIC)
