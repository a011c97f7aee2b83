include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld LLD_FOUND)
if(NOT LLD_FOUND)
  # Or the answer would stand after lld is installed.
  unset(LLD_FOUND CACHE)
endif()

find_program(MLIR_TBLGEN mlir-tblgen PATHS ${STATELIFT_LLVM_ROOT}/bin NO_DEFAULT_PATH)
find_library(MLIR_LIBRARY libMLIRIR.a PATHS ${STATELIFT_LLVM_ROOT}/lib NO_DEFAULT_PATH)
find_library(LLVM_LIBRARY libLLVMCore.a PATHS ${STATELIFT_LLVM_ROOT}/lib NO_DEFAULT_PATH)
find_package(Protobuf)
find_package(ZLIB)
find_package(CLI11 QUIET)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
find_path(BEAST_INCLUDE_DIR boost/beast/http/parser.hpp)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h)
# gRPC's own CMake package needs its code generators, which we do not use.
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
endif()
set(libraries farmhash icuuc isal leveldb re2 snappy zip zstd)
foreach(name ${libraries})
  find_library(${name}_LIBRARY ${name})
endforeach()
list(TRANSFORM libraries APPEND _LIBRARY)
require_found(LLD_FOUND MLIR_TBLGEN MLIR_LIBRARY LLVM_LIBRARY Protobuf_FOUND
              Protobuf_PROTOC_EXECUTABLE ZLIB_FOUND CLI11_FOUND
              PROTOZERO_INCLUDE_DIR BEAST_INCLUDE_DIR RAPIDJSON_INCLUDE_DIR GRPC_FOUND ${libraries})

# Debian's CMake targets lead to libMLIR.so and libLLVM.so, which take longer to load than a small
# model takes to compile, and clash with the LLVM inside TensorFlow and jaxlib. So we name the
# archives, and lld takes from them what it needs.
file(GLOB llvm_archives ${STATELIFT_LLVM_ROOT}/lib/libMLIR*.a ${STATELIFT_LLVM_ROOT}/lib/libLLVM*.a)
list(FILTER llvm_archives EXCLUDE REGEX "CAPI|Test|TableGen|Tblgen|Main\\.a$")

add_library(llvm-support INTERFACE)
target_include_directories(llvm-support SYSTEM INTERFACE ${STATELIFT_LLVM_ROOT}/include)
target_link_libraries(llvm-support INTERFACE ${STATELIFT_LLVM_ROOT}/lib/libLLVMSupport.a
                      ${STATELIFT_LLVM_ROOT}/lib/libLLVMDemangle.a ZLIB::ZLIB ${zstd_LIBRARY})

# With all of LLVM.
add_library(mlir INTERFACE)
target_link_libraries(mlir INTERFACE ${llvm_archives} llvm-support)

add_library(statelift-headers INTERFACE)
target_include_directories(statelift-headers INTERFACE
                           ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(statelift-headers SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/lib)
