# The tests of the vector kernels, cross-compiled for aarch64, to run under qemu-user. Debian has
# GoogleTest for the host alone, so it is compiled from its sources.
set(lib ${PROJECT_SOURCE_DIR}/lib)
set(googletest /usr/src/googletest/googletest)
if(NOT EXISTS ${googletest})
  return()
endif()

set(sources Exec/NestProductTest.cpp)
foreach(stem Base/DType Base/FloatMode Base/Machine Base/ProcessForks Exec/Threads)
  list(APPEND sources ${lib}/${stem}.cpp)
endforeach()
foreach(stem Nest NestProduct Packing PairTiles Tiles Vectors WideningTiles)
  list(APPEND sources ${lib}/Exec/Kernels/${stem}.cpp)
endforeach()
set(framework ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
set_source_files_properties(${framework} PROPERTIES COMPILE_OPTIONS "-O0;-w")

add_executable(statelift-arm-tests EXCLUDE_FROM_ALL ${sources} ${framework})
target_include_directories(statelift-arm-tests PRIVATE ${lib} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(statelift-arm-tests SYSTEM PRIVATE ${googletest} ${googletest}/include)
target_compile_options(statelift-arm-tests PRIVATE --target=aarch64-linux-gnu -Wno-psabi)
target_link_options(statelift-arm-tests PRIVATE --target=aarch64-linux-gnu -static)
set_target_properties(statelift-arm-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
