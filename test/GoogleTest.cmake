find_package(GTest REQUIRED)

file(GLOB helpers CONFIGURE_DEPENDS Helpers/*.cpp)
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *Test.cpp)
file(GLOB exec_tests CONFIGURE_DEPENDS Exec/*Test.cpp)
list(REMOVE_ITEM unit_tests ${exec_tests})
include_directories(.)

add_executable(statelift-tests ${unit_tests} ${helpers})
# The objects, since the shared library hides all but its API.
link_layers(statelift-tests Model)
target_link_libraries(statelift-tests PRIVATE GTest::gmock_main)
# The header was precompiled as position-independent code, and its users must match.
target_compile_options(statelift-tests PRIVATE -fPIC)
set_target_properties(statelift-tests PROPERTIES POSITION_INDEPENDENT_CODE OFF)
reuse_precompiled_header(statelift-tests statelift-precompiled)

# Exec's tests are a program of their own, which shows that it links without MLIR and LLVM.
add_executable(statelift-exec-tests ${exec_tests})
link_layers(statelift-exec-tests Exec)
target_link_libraries(statelift-exec-tests PRIVATE GTest::gmock_main)

# The tests of threads, under ThreadSanitizer. Only the code that threads share is compiled again;
# the linker takes from the archive what that leaves undefined.
set(lib ${PROJECT_SOURCE_DIR}/lib)
set(race_tests Driver/ModuleTest.cpp Host/ExecutorTest.cpp Model/ForksTest.cpp
    State/CallTest.cpp)
file(GLOB threaded CONFIGURE_DEPENDS ${lib}/Driver/*.cpp ${lib}/Exec/*.cpp ${lib}/Host/*.cpp
     ${lib}/Model/*.cpp ${lib}/State/*.cpp)
foreach(stem Base/Cancellation Base/ProcessForks Base/Tensor Host/Kernels/Kernel Host/Kernels/Lists
        Host/Kernels/Lookups Host/Kernels/VariableAccess)
  list(APPEND threaded ${lib}/${stem}.cpp)
endforeach()
add_library(statelift-archive STATIC EXCLUDE_FROM_ALL)
link_layers(statelift-archive Model)
add_executable(statelift-race-tests EXCLUDE_FROM_ALL ${race_tests} ${helpers}
               ${exec_tests} ${threaded})
target_link_libraries(statelift-race-tests PRIVATE statelift-archive statelift-headers mlir
                      GTest::gmock_main)
target_compile_options(statelift-race-tests PRIVATE -fsanitize=thread -O1 -gline-tables-only)
target_link_options(statelift-race-tests PRIVATE -fsanitize=thread)
target_precompile_headers(statelift-race-tests PRIVATE <Precompiled.h>)
set_target_properties(statelift-race-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
