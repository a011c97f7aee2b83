# The `sanitize` preset: AddressSanitizer, UndefinedBehaviorSanitizer and libFuzzer's coverage.

set(STATELIFT_SANITIZE ON)

# Assertions are on, since they catch what the sanitizers cannot: an index past the end of a vector
# that has room to spare, and a cast to the wrong kind of attribute or type.
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)

# The check of function types reads a header that generated code does not have.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
add_compile_options(${sanitizers})
# Exec goes without coverage, which would slow its kernels most.
add_compile_options(
  $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,layer-exec>>:-fsanitize=fuzzer-no-link>)

# The runtime is shared, so that Python can preload it.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(CREATE_LINK ${runtime} ${PROJECT_BINARY_DIR}/libasan.so SYMBOLIC)
cmake_path(GET runtime PARENT_PATH runtime_folder)
add_link_options(${sanitizers} -shared-libsan -Wl,-rpath,${runtime_folder})
