# Generated code.

set(generated "")

# Writes OUTPUT from the TableGen file SOURCE. Further arguments go to mlir-tblgen.
function(tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${MLIR_TBLGEN} ${ARGN} -I ${STATELIFT_LLVM_ROOT}/include -I ${CMAKE_CURRENT_SOURCE_DIR}
            --write-if-changed ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${path}
    DEPENDS ${source} IR/Sizes.td)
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

# Writes the C++ of STEM.proto, and sets RESULT to its source file.
function(protobuf stem result)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${stem})
  add_custom_command(
    OUTPUT ${path}.pb.cc ${path}.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR}
            ${stem}.proto
    DEPENDS ${stem}.proto)
  set(${result} ${path}.pb.cc PARENT_SCOPE)
endfunction()

protobuf(SavedModel/Graph/saved_model saved_model_proto)
protobuf(Serve/Protocol/serving serving_proto)
add_custom_target(statelift-generated DEPENDS ${generated} ${saved_model_proto} ${serving_proto})

# The engine's code generator has a header of its own, since it alone needs MLIR's large arith, vector and LLVM
# dialects.
add_precompiled_header(statelift-precompiled Precompiled.h)
add_precompiled_header(statelift-precompiled-engine Engine/Precompiled.h)

# The layers, from the bottom up. docs/architecture.md says what each holds.

add_layer(Base)
add_layer(Exec USES Base)
# The functions that pass wide vectors are always inlined, so they have no ABI to warn of.
target_compile_options(layer-exec PRIVATE -Wno-psabi)
add_layer(Standalone USES Exec
          REPLACES Base/Machine Exec/Constant Exec/DerivedCache Exec/ThreadScratch)

add_layer(Text USES Base LINKS llvm-support)
add_layer(Formats USES Text LINKS ${zip_LIBRARY})
add_layer(Media USES Text LINKS codecs)
add_layer(State USES Exec Text)

add_layer(Sizes USES Text)
add_layer(IR USES Formats Sizes LINKS mlir)
add_layer(Dialect USES IR)
add_layer(Evaluator USES Dialect)
add_layer(Vhlo USES Text LINKS mlir)

add_layer(Lowering/Builder USES Evaluator)
add_layer(Lowering/Proofs USES Lowering/Builder)
add_layer(Lowering/Rules USES Lowering/Proofs Vhlo)
add_layer(Lowering USES Lowering/Rules)

add_layer(SavedModel/Graph USES Dialect GENERATED ${saved_model_proto} LINKS protobuf::libprotobuf)
add_layer(Host/Kernels USES Media SavedModel/Graph State
          LINKS ${farmhash_LIBRARY} ${icuuc_LIBRARY} ${re2_LIBRARY})

# An op's rule or kernel is its definition, so what reasons about ops comes after both.
add_layer(Catalog USES Lowering/Rules Host/Kernels)
add_layer(Analysis USES Catalog)

add_layer(SavedModel/Checkpoint USES SavedModel/Graph
          LINKS ${isal_LIBRARY} ${leveldb_LIBRARY} ${snappy_LIBRARY})
add_layer(SavedModel/Gradients USES SavedModel/Graph)
add_layer(SavedModel/Legacy USES SavedModel/Checkpoint)
add_layer(SavedModel/Import USES SavedModel/Legacy)
add_layer(SavedModel USES SavedModel/Gradients SavedModel/Import Catalog)

add_layer(Transforms/Utils USES Analysis)
add_layer(Transforms/Normalize USES Transforms/Utils)
add_layer(Transforms/Clustering USES Transforms/Utils)
add_layer(Transforms/Lifting USES Transforms/Utils)
add_layer(Transforms/Merge USES Transforms/Utils)
add_layer(Transforms/ControlFlow USES Transforms/Utils)
add_layer(Transforms/Graphs USES Transforms/Utils)
add_layer(Transforms/Chains USES Transforms/Utils)
add_layer(Transforms/Testing USES Analysis)
add_layer(Transforms USES Lowering Transforms/Normalize Transforms/Clustering Transforms/Lifting
          Transforms/Merge Transforms/ControlFlow Transforms/Graphs Transforms/Chains
          Transforms/Testing)

add_layer(Engine/Rewrite USES Dialect Exec)
add_layer(Engine/Plan USES Engine/Rewrite)
add_layer(Engine/Codegen USES Engine/Plan HEADER statelift-precompiled-engine)
add_layer(Engine USES Engine/Codegen HEADER statelift-precompiled-engine)

add_layer(Host USES Host/Kernels)
add_layer(Source USES Analysis Lowering SavedModel State)
add_layer(Driver USES Engine Host Source Transforms)
add_layer(Inspect USES Driver)
add_layer(Export USES Inspect)
add_layer(Saving USES Driver)
add_layer(Model USES Export Saving)
add_layer(Opt USES Export)
add_layer(Serve/Protocol USES Model GENERATED ${serving_proto} LINKS ZLIB::ZLIB)
add_layer(Serve USES Serve/Protocol LINKS PkgConfig::GRPC)

include(${PROJECT_SOURCE_DIR}/cmake/Runtimes.cmake)

add_library(statelift SHARED Allocation.cpp)
add_dependencies(statelift statelift-runtime-${CMAKE_SYSTEM_PROCESSOR})
link_layers(statelift Model Opt)
target_include_directories(statelift INTERFACE
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${CMAKE_CURRENT_SOURCE_DIR}>")
target_compile_features(statelift INTERFACE cxx_std_20)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(statelift PROPERTIES LINK_DEPENDS ${exports})
# The compile cache is keyed by the build id.
target_link_options(statelift PRIVATE -Wl,--version-script=${exports} -Wl,--no-undefined
                    -Wl,--build-id -Wl,-z,pack-relative-relocs)

# The server is a library of its own, which only `statelift serve` loads. It reaches a model through
# the API. The linker takes from the archive the few small functions that the API hides.
add_library(statelift-basics STATIC EXCLUDE_FROM_ALL)
link_layers(statelift-basics Text)
add_library(statelift-serve MODULE $<TARGET_OBJECTS:layer-serve>
            $<TARGET_OBJECTS:layer-serve-protocol>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Serve/exports.map)
set_target_properties(statelift-serve PROPERTIES LINK_DEPENDS ${exports})
target_link_libraries(statelift-serve PRIVATE statelift statelift-basics protobuf::libprotobuf
                      PkgConfig::GRPC ZLIB::ZLIB)
target_link_options(statelift-serve PRIVATE -Wl,--version-script=${exports} -Wl,--no-undefined
                    -Wl,--as-needed)
