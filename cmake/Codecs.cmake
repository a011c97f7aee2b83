# The target `codecs`: libjpeg-turbo, libpng and giflib. They are linked statically and hidden, so
# that they add nothing to the time that loading takes, and never meet the copies in TensorFlow and
# Pillow.

add_library(codecs INTERFACE)
foreach(name gif jpeg png16)
  find_library(${name}_ARCHIVE lib${name}.a)
  require_found(${name}_ARCHIVE CMAKE_OBJCOPY)
  # Debian compiles its archives for programs, which have `stderr` at a fixed distance. A shared
  # library has not, so they are given a variable of our own in its place.
  set(archive ${PROJECT_BINARY_DIR}/codecs/lib${name}.a)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/codecs)
  execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stderr=stateliftCodecLog
                          ${${name}_ARCHIVE} ${archive}.new COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE ${archive}.new ${archive} ONLY_IF_DIFFERENT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${${name}_ARCHIVE})
  target_link_libraries(codecs INTERFACE ${archive})
  target_link_options(codecs INTERFACE -Wl,--exclude-libs=lib${name}.a)
endforeach()
target_link_libraries(codecs INTERFACE ZLIB::ZLIB)
