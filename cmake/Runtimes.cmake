# The archives that `compile --native` takes a library's runtime from, one for each architecture.
# They are found beside the shared library. STATELIFT_RUNTIMES lists them, and the target
# statelift-runtimes builds them all.

include(CheckCXXSourceCompiles)

function(add_runtime architecture)
  set(target statelift-runtime-${architecture})
  add_library(${target} STATIC ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" LINKER_LANGUAGE CXX
                        EXPORT_COMPILE_COMMANDS OFF)
  set(STATELIFT_RUNTIMES ${STATELIFT_RUNTIMES} ${target} PARENT_SCOPE)
endfunction()

# Sets RESULT to whether clang finds the C++ headers for TRIPLE.
function(check_cross_headers triple result)
  set(CMAKE_REQUIRED_FLAGS --target=${triple})
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles("#include <memory>\nint main() {}" ${result})
  if(NOT ${result})
    # Or the answer would stand after they are installed.
    unset(${result} CACHE)
  endif()
endfunction()

# Every C library carries these files, and most of their code runs only once.
get_target_property(sources layer-standalone SOURCES)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Os)

# For this machine it is the engine's own objects, so no kernel is compiled twice.
add_runtime(${CMAKE_SYSTEM_PROCESSOR})
link_layers(statelift-runtime-${CMAKE_SYSTEM_PROCESSOR} Standalone)

set(sources "")
foreach(layer base exec standalone)
  get_target_property(more layer-${layer} SOURCES)
  list(APPEND sources ${more})
endforeach()
get_target_property(replaced layer-standalone STATELIFT_REPLACED)
list(FILTER sources EXCLUDE REGEX ${replaced})

set(others x86_64 aarch64)
list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
foreach(other ${others})
  check_cross_headers(${other}-linux-gnu STATELIFT_HEADERS_${other})
  if(STATELIFT_HEADERS_${other})
    add_runtime(${other} ${sources})
    target_link_libraries(statelift-runtime-${other} PUBLIC statelift-headers)
    target_compile_options(statelift-runtime-${other} PUBLIC --target=${other}-linux-gnu -Wno-psabi)
  endif()
endforeach()

add_custom_target(statelift-runtimes DEPENDS ${STATELIFT_RUNTIMES})
set(STATELIFT_RUNTIMES ${STATELIFT_RUNTIMES} PARENT_SCOPE)
