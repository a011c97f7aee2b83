# Every build describes these files, for clang-tidy. Only the sanitized one can link them.
add_library(statelift-fuzz-targets OBJECT EXCLUDE_FROM_ALL Mutator.cpp Targets.cpp)
target_link_libraries(statelift-fuzz-targets PUBLIC statelift-dependencies)
add_dependencies(statelift-fuzz-targets statelift-generated)
target_precompile_headers(statelift-fuzz-targets REUSE_FROM statelift-compiler)
spare_files_without_mlir(statelift-fuzz-targets)

if(STATELIFT_SANITIZE)
  add_executable(statelift-fuzz EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/lib/Allocation.cpp)
  target_link_libraries(statelift-fuzz PRIVATE statelift-fuzz-targets statelift-compiler
                        statelift-engine)
  # libFuzzer would put the C++ library ahead of a shared runtime, which must come first.
  target_link_options(statelift-fuzz PRIVATE -fsanitize=fuzzer -static-libsan)
endif()
