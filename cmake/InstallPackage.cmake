# What `cmake --install` installs: the commands, the library, its headers and its CMake package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Before 1.0, each minor version may change the ABI.
set_target_properties(statelift PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
write_basic_package_version_file(statelift-config-version.cmake COMPATIBILITY SameMinorVersion)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(statelift-command statelift-opt PROPERTIES
                      INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(statelift-serve PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS statelift-command statelift-opt)
install(TARGETS statelift-serve DESTINATION ${CMAKE_INSTALL_LIBDIR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/statelift)
install(TARGETS statelift EXPORT statelift INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# A build of chosen targets may lack the runtime of another architecture.
install(TARGETS ${STATELIFT_RUNTIMES} OPTIONAL)
install(EXPORT statelift NAMESPACE statelift:: FILE statelift-targets.cmake DESTINATION ${package})
install(FILES cmake/statelift-config.cmake ${PROJECT_BINARY_DIR}/statelift-config-version.cmake
        DESTINATION ${package})

install(DIRECTORY include/statelift TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
