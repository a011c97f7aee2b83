# Copies HEADER from ROOT, and all that it includes from there, into the one folder DESTINATION.
# "Support/Error.h" becomes "Error.h", so that users need none of our folders on their path.
function(gather_header root header destination)
  cmake_path(GET header FILENAME name)
  file(READ ${root}/${header} text)
  string(REGEX REPLACE "#include \"[^\"]*/" "#include \"" flat "${text}")
  file(WRITE ${destination}/${name} "${flat}")

  string(REGEX MATCHALL "#include \"[^\"]*" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(included ${includes})
    gather_header(${root} ${included} ${destination})
  endforeach()
endfunction()
