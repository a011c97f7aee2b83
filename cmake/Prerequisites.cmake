# Runs before project(), whose own complaint about a missing compiler names no remedy.

# Stops unless each of the variables has a value, and says how to get what is missing.
function(require_found)
  set(missing "")
  foreach(variable ${ARGN})
    if(NOT ${variable})
      list(APPEND missing ${variable})
    endif()
  endforeach()
  if(missing)
    list(JOIN missing ", " missing)
    file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../requirements/debian-build.txt packages)
    list(JOIN packages " " packages)
    message(FATAL_ERROR "statelift cannot be built, since nothing was found for: ${missing}. "
                        "On Debian, this command installs all that the build needs:\n"
                        "  sudo apt-get install ${packages}\n")
  endif()
endfunction()

# CC and CXX are passed over, since pip sets them to the compiler that built Python.
set(STATELIFT_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
find_program(CMAKE_C_COMPILER NAMES clang-22 ${STATELIFT_LLVM_ROOT}/bin/clang)
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 ${STATELIFT_LLVM_ROOT}/bin/clang++)
require_found(CMAKE_C_COMPILER CMAKE_CXX_COMPILER)
