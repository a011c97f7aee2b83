cmake_minimum_required(VERSION 3.25)
include(cmake/Prerequisites.cmake)

# pyproject.toml reads the version from this line.
project(statelift VERSION 0.1.0 LANGUAGES C CXX)

option(STATELIFT_PYTHON "Build the Python package" OFF)
option(STATELIFT_TESTS "Build the unit tests and configure lit" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Codecs.cmake)
include(cmake/PrecompiledHeaders.cmake)
include(cmake/Layers.cmake)

add_subdirectory(lib)
add_subdirectory(tools)
if(STATELIFT_PYTHON)
  add_subdirectory(python)
endif()
if(STATELIFT_TESTS)
  add_subdirectory(test)
  # For clang-tidy. Its test builds the example against an installed package.
  add_executable(stream EXCLUDE_FROM_ALL examples/stream/stream.cpp)
  target_link_libraries(stream PRIVATE statelift)
endif()

if(SKBUILD)
  include(cmake/InstallWheel.cmake)
else()
  include(cmake/InstallPackage.cmake)
endif()
