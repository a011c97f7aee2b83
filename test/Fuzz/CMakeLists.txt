# Every build describes these files, for clang-tidy. Only the sanitized one can link them.
add_library(statelift-fuzz-targets OBJECT EXCLUDE_FROM_ALL Mutator.cpp Requests.cpp Targets.cpp)
set_source_files_properties(Requests.cpp PROPERTIES COMPILE_DEFINITIONS
                            STATELIFT_SERVICE="${PROJECT_SOURCE_DIR}/test/Helpers/models/service")
target_link_libraries(statelift-fuzz-targets PUBLIC statelift-headers mlir)
add_dependencies(statelift-fuzz-targets statelift-generated)
reuse_precompiled_header(statelift-fuzz-targets statelift-precompiled)

if(STATELIFT_SANITIZE)
  add_executable(statelift-fuzz EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/lib/Allocation.cpp)
  target_link_libraries(statelift-fuzz PRIVATE statelift-fuzz-targets)
  link_layers(statelift-fuzz Serve/Protocol)
  # libFuzzer would put the C++ library ahead of a shared runtime, which must come first.
  target_link_options(statelift-fuzz PRIVATE -fsanitize=fuzzer -static-libsan)
endif()
