# Generated code.

set(generated "")

# Writes OUTPUT from the TableGen file SOURCE. Further arguments go to mlir-tblgen.
function(tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${MLIR_TBLGEN} ${ARGN} -I ${STATELIFT_LLVM_ROOT}/include --write-if-changed
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${path}
    DEPENDS ${source})
  set(generated ${generated} ${path} PARENT_SCOPE)
endfunction()

# Writes the declarations and definitions of each KIND of record in Dialect/STEM.td.
function(dialect stem name)
  foreach(kind dialect ${ARGN})
    set(only "")
    if(kind STREQUAL "dialect")
      set(only -dialect=${name})
    elseif(kind MATCHES "def$")
      set(only -${kind}s-dialect=${name})
    endif()
    tablegen(Dialect/${stem}.td Dialect/${stem}.${kind}.h.inc -gen-${kind}-decls ${only})
    tablegen(Dialect/${stem}.td Dialect/${stem}.${kind}.cpp.inc -gen-${kind}-defs ${only})
  endforeach()
  set(generated ${generated} PARENT_SCOPE)
endfunction()

dialect(TF/Types tf_type typedef attrdef)
dialect(TF/Ops tf op)
dialect(Executor/Ops tf_executor typedef op)
dialect(Device/Ops tf_device op)
dialect(Statelift/Ops statelift op)
dialect(Library/Ops library attrdef op)
dialect(StableHLO/Ops stablehlo enum attrdef op-interface op)
tablegen(Transforms/Passes.td Transforms/Passes.h.inc -gen-pass-decls -name Statelift)
tablegen(Export/Passes.td Export/Passes.h.inc -gen-pass-decls -name Export)
tablegen(Engine/Passes.td Engine/Passes.h.inc -gen-pass-decls -name Engine)

set(protos "")
foreach(stem SavedModel/saved_model Host/Kernels/Parsing/example)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${stem})
  add_custom_command(
    OUTPUT ${path}.pb.cc ${path}.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR}
            ${stem}.proto
    DEPENDS ${stem}.proto)
  list(APPEND protos ${path}.pb.cc)
endforeach()
add_custom_target(statelift-generated DEPENDS ${generated} ${protos})

# The code itself. The engine has a precompiled header of its own, since it alone needs MLIR's
# large arith, vector and LLVM dialects.

function(objects name header)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} OBJECT ${sources})
  add_dependencies(${name} statelift-generated)
  target_link_libraries(${name} PUBLIC statelift-dependencies)
  precompile_mlir(${name} ${header})
endfunction()

objects(statelift-compiler Precompiled.h
        Base Text Formats Exec State IR Dialect Evaluator Analysis SavedModel Lowering Transforms
        Host Driver Source Saving Inspect Export Model Opt)
objects(statelift-engine Engine/Precompiled.h Engine)
target_sources(statelift-compiler PRIVATE ${protos})
set_source_files_properties(${protos} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

add_library(statelift SHARED Allocation.cpp)
target_link_libraries(statelift PRIVATE statelift-compiler statelift-engine)
target_include_directories(statelift INTERFACE
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${CMAKE_CURRENT_SOURCE_DIR}>")
target_compile_features(statelift INTERFACE cxx_std_20)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(statelift PROPERTIES LINK_DEPENDS ${exports})
# The compile cache is keyed by the build id.
target_link_options(statelift PRIVATE -Wl,--version-script=${exports} -Wl,--no-undefined
                    -Wl,--build-id -Wl,-z,pack-relative-relocs)
