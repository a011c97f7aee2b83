file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/statelift-opt\\.cpp$")
add_executable(statelift-command ${sources})
set_target_properties(statelift-command PROPERTIES OUTPUT_NAME statelift)
target_link_libraries(statelift-command PRIVATE statelift CLI11::CLI11)
target_compile_definitions(statelift-command PRIVATE STATELIFT_VERSION="${PROJECT_VERSION}"
                           STATELIFT_SERVER="$<TARGET_FILE_NAME:statelift-serve>")
add_dependencies(statelift-command statelift-serve)

add_executable(statelift-opt statelift-opt.cpp)
target_link_libraries(statelift-opt PRIVATE statelift)
target_compile_definitions(statelift-opt PRIVATE STATELIFT_VERSION="${PROJECT_VERSION}")
