# MLIR's headers take longest to parse, so they are precompiled. Files that do not include them go
# without, since clang-tidy would walk them all, and a change to a dialect would rebuild the file.

# Sets RESULT to whether FILE includes MLIR's IR, itself or through a header in lib/.
function(includes_mlir file result)
  get_property(answer GLOBAL PROPERTY "includes_mlir ${file}")
  if(NOT DEFINED answer)
    set(answer OFF)
    file(STRINGS ${file} headers REGEX "^#include \"")
    list(TRANSFORM headers REPLACE "#include \"(.*)\".*" "\\1")
    foreach(header ${headers})
      if(header MATCHES "^mlir/" AND NOT header MATCHES "^mlir/Support/")
        set(answer ON)
      elseif(NOT answer AND EXISTS ${PROJECT_SOURCE_DIR}/lib/${header})
        includes_mlir(${PROJECT_SOURCE_DIR}/lib/${header} answer)
      endif()
    endforeach()
    set_property(GLOBAL PROPERTY "includes_mlir ${file}" ${answer})
  endif()
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

function(spare_files_without_mlir target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    includes_mlir(${source} needed)
    if(NOT needed)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

# HEADER is named as code includes it, since a full path would keep ccache to one checkout.
function(precompile_mlir target header)
  target_precompile_headers(${target} PRIVATE "<${header}>")
  spare_files_without_mlir(${target})
endfunction()
