# The tests of the vector kernels, cross-compiled for aarch64, to run under qemu-user. Debian has
# GoogleTest for the host alone, so it is compiled from its sources.
set(googletest /usr/src/googletest/googletest)
if(NOT EXISTS ${googletest} OR NOT TARGET statelift-runtime-aarch64)
  return()
endif()

set(framework ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
set_source_files_properties(${framework} PROPERTIES COMPILE_OPTIONS "-O0;-w")

add_executable(statelift-arm-tests EXCLUDE_FROM_ALL Exec/NestProductTest.cpp ${framework})
target_link_libraries(statelift-arm-tests PRIVATE statelift-runtime-aarch64)
target_include_directories(statelift-arm-tests SYSTEM PRIVATE ${googletest} ${googletest}/include)
target_link_options(statelift-arm-tests PRIVATE --target=aarch64-linux-gnu -static)
set_target_properties(statelift-arm-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
