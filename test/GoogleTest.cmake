find_package(GTest REQUIRED)

file(GLOB helpers CONFIGURE_DEPENDS Helpers/*.cpp)
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *Test.cpp)
set(executor_tests Host/ExecutorTest.cpp ${helpers})
include_directories(.)

add_executable(statelift-tests ${unit_tests} ${helpers})
# The objects, since the shared library hides all but its API.
link_layers(statelift-tests Model)
target_link_libraries(statelift-tests PRIVATE GTest::gmock_main)
# The header was precompiled as position-independent code, and its users must match.
target_compile_options(statelift-tests PRIVATE -fPIC)
set_target_properties(statelift-tests PROPERTIES POSITION_INDEPENDENT_CODE OFF)
reuse_precompiled_header(statelift-tests statelift-precompiled)

# The executor's tests under ThreadSanitizer. Only the code that threads share is compiled again;
# the linker takes from the archive what that leaves undefined.
set(lib ${PROJECT_SOURCE_DIR}/lib)
file(GLOB threaded CONFIGURE_DEPENDS ${lib}/State/*.cpp ${lib}/Host/*.cpp ${lib}/Driver/*.cpp)
foreach(stem Exec/Arenas Exec/Executable Host/Kernels/Kernel Host/Kernels/Lists Host/Kernels/Lookups
        Host/Kernels/VariableAccess Base/Tensor Exec/UndoLog Base/Watch)
  list(APPEND threaded ${lib}/${stem}.cpp)
endforeach()
add_library(statelift-archive STATIC EXCLUDE_FROM_ALL)
link_layers(statelift-archive Model)
add_executable(statelift-race-tests EXCLUDE_FROM_ALL ${executor_tests} ${threaded})
target_link_libraries(statelift-race-tests PRIVATE statelift-archive statelift-headers mlir
                      GTest::gmock_main)
target_compile_options(statelift-race-tests PRIVATE -fsanitize=thread -O1 -gline-tables-only)
target_link_options(statelift-race-tests PRIVATE -fsanitize=thread)
target_precompile_headers(statelift-race-tests PRIVATE <Precompiled.h>)
set_target_properties(statelift-race-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
