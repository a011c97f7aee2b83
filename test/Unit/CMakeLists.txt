find_package(GTest REQUIRED)

add_executable(statelift-tests Interpreter.cpp PassesTest.cpp RandomProgram.cpp TensorIOTest.cpp)
target_sources(statelift-tests PRIVATE EngineTest.cpp)
# The objects, since the shared library hides all but its API.
target_link_libraries(statelift-tests PRIVATE statelift-compiler statelift-engine GTest::gtest_main)
# The header was precompiled as position-independent code, and its users must match.
target_compile_options(statelift-tests PRIVATE -fPIC)
set_target_properties(statelift-tests PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_precompile_headers(statelift-tests REUSE_FROM statelift-compiler)
