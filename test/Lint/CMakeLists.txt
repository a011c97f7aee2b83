# clang-tidy itself has the symbols that this leaves undefined.
add_library(own-code-only MODULE EXCLUDE_FROM_ALL OwnCodeOnly.cpp)
target_include_directories(own-code-only SYSTEM PRIVATE ${STATELIFT_LLVM_ROOT}/include)
