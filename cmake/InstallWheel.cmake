# What pip installs.

# The commands are native programs, so they find the library by where pip puts a package in
# relation to its scripts.
find_package(Python REQUIRED COMPONENTS Interpreter)
set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(package_folders
    $ORIGIN                                           # The copy that python -m statelift runs
    $ORIGIN/../lib/${python}/site-packages/statelift  # A venv, --user, --prefix and pipx
    $ORIGIN/../lib64/${python}/site-packages/statelift
    $ORIGIN/../lib/${python}/dist-packages/statelift  # Debian's own Python
    $ORIGIN/../statelift)                             # --target
set_target_properties(statelift-command statelift-opt PROPERTIES INSTALL_RPATH "${package_folders}")
set_target_properties(_native statelift-serve PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS _native statelift statelift-command statelift-serve ${STATELIFT_RUNTIMES}
        DESTINATION statelift)
install(TARGETS statelift-command statelift-opt DESTINATION ${SKBUILD_SCRIPTS_DIR})

# The licences of what is compiled in, and of the libraries that `make wheel` adds. The server
# loads the main library, and so all that it does.
set(licenses ${SKBUILD_METADATA_DIR}/licenses/third-party)
file(GLOB nanobind_license ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_license} DESTINATION ${licenses} RENAME nanobind)
find_program(DPKG_QUERY dpkg-query)
if(DPKG_QUERY)
  install(CODE "
    include([[${PROJECT_SOURCE_DIR}/cmake/Licenses.cmake]])
    copy_licenses([[$<TARGET_FILE:statelift-serve>]] [[${licenses}]])")
endif()
