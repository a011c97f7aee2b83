# Each folder of lib/ is a layer: a target of objects that names what it may use. The target
# statelift-layers links each layer with that alone, so a use of anything else fails to link.

add_custom_target(statelift-layers)

function(layer_target folder result)
  string(REPLACE "/" "-" name layer-${folder})
  string(TOLOWER ${name} name)
  set(${result} ${name} PARENT_SCOPE)
endfunction()

# add_layer(FOLDER [USES folder...] [LINKS library...] [GENERATED file...] [HEADER target]
#           [REPLACES stem...])
#
# The layer has the sources in FOLDER and below that no earlier layer has. It may use the layers in
# USES, the outside libraries in LINKS, and all that those layers may. HEADER is the target whose
# precompiled header it takes, if that is not the usual one. REPLACES names sources of the used
# layers that it has its own definitions for, and is linked without.
function(add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" HEADER "USES;LINKS;GENERATED;REPLACES")
  layer_target(${folder} name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  get_property(taken GLOBAL PROPERTY statelift_sources)
  list(REMOVE_ITEM sources ${taken})
  set_property(GLOBAL APPEND PROPERTY statelift_sources ${sources})

  add_library(${name} OBJECT ${sources} ${arg_GENERATED})
  add_dependencies(${name} statelift-generated)
  target_link_libraries(${name} PUBLIC statelift-headers ${arg_LINKS})
  set(objects $<TARGET_OBJECTS:${name}>)
  set(links ${arg_LINKS})
  foreach(used ${arg_USES})
    layer_target(${used} used)
    target_link_libraries(${name} PUBLIC ${used})
    get_target_property(more ${used} STATELIFT_OBJECTS)
    list(APPEND objects ${more})
    get_target_property(more ${used} STATELIFT_LINKS)
    list(APPEND links ${more})
  endforeach()
  list(REMOVE_DUPLICATES objects)
  list(REMOVE_DUPLICATES links)
  if(arg_REPLACES)
    list(JOIN arg_REPLACES "|" stems)
    set(replaced "/(${stems})[.]cpp")
    list(TRANSFORM objects REPLACE ".+" "$<FILTER:\\0,EXCLUDE,${replaced}>")
    set_target_properties(${name} PROPERTIES STATELIFT_REPLACED ${replaced})
  endif()
  set_target_properties(${name} PROPERTIES STATELIFT_OBJECTS "${objects}" STATELIFT_LINKS "${links}")
  if(mlir IN_LIST links)
    if(NOT arg_HEADER)
      set(arg_HEADER statelift-precompiled)
    endif()
    reuse_precompiled_header(${name} ${arg_HEADER})
  endif()

  add_library(${name}-alone MODULE EXCLUDE_FROM_ALL ${objects})
  target_link_libraries(${name}-alone PRIVATE ${links})
  target_link_options(${name}-alone PRIVATE -Wl,--no-undefined -Wl,--no-gc-sections -Wl,--strip-all)
  set_target_properties(${name}-alone PROPERTIES LINKER_LANGUAGE CXX
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)
  add_dependencies(statelift-layers ${name}-alone)
endfunction()

# Gives TARGET the layers in the folders that follow, and all that they use.
function(link_layers target)
  foreach(folder ${ARGN})
    layer_target(${folder} name)
    get_target_property(objects ${name} STATELIFT_OBJECTS)
    get_target_property(links ${name} STATELIFT_LINKS)
    target_sources(${target} PRIVATE ${objects})
    target_link_libraries(${target} PRIVATE statelift-headers ${links})
  endforeach()
  add_dependencies(${target} statelift-generated)
endfunction()
