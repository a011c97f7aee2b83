add_executable(statelift-command statelift.cpp)
set_target_properties(statelift-command PROPERTIES OUTPUT_NAME statelift)
target_link_libraries(statelift-command PRIVATE statelift CLI11::CLI11)
target_compile_definitions(statelift-command PRIVATE STATELIFT_VERSION="${PROJECT_VERSION}")

add_executable(statelift-opt statelift-opt.cpp)
target_link_libraries(statelift-opt PRIVATE statelift)

if(NOT SKBUILD)
  include(GNUInstallDirs)
  set_target_properties(statelift-command statelift-opt PROPERTIES
                        INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
  install(TARGETS statelift statelift-command statelift-opt)
endif()
