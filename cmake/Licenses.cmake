# Copies to DESTINATION Debian's copyright file for all that LIBRARY holds or loads, and the
# licences that those files refer to. What Debian did not install has no such file.
function(copy_licenses library destination)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR loaded
       PRE_EXCLUDE_REGEXES "^(ld-linux.*|libc|libm|libgcc_s|libstdc\\+\\+|libz)\\.so")
  list(FILTER loaded EXCLUDE REGEX "/libstatelift\\.so$")
  list(TRANSFORM loaded REPLACE ".*/" "*/")
  execute_process(COMMAND dpkg-query --search ${loaded} OUTPUT_VARIABLE owners)
  string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")

  file(MAKE_DIRECTORY ${destination})
  foreach(package ${owners} libboost1.81-dev libcli11-dev libgif-dev libjpeg62-turbo-dev
          libmlir-22-dev libpng-dev libprotozero-dev llvm-22-dev rapidjson-dev)
    set(copyright /usr/share/doc/${package}/copyright)
    if(NOT EXISTS ${copyright})
      message(WARNING "The wheel lacks the licence of ${package}, since there is no ${copyright}.")
      continue()
    endif()
    file(COPY_FILE ${copyright} ${destination}/${package})
    file(READ ${copyright} text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" cited "${text}")
    foreach(license ${cited})
      if(EXISTS ${license})
        file(COPY ${license} DESTINATION ${destination}/common-licenses FOLLOW_SYMLINK_CHAIN)
      endif()
    endforeach()
  endforeach()
endfunction()
