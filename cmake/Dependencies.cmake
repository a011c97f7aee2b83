set(STATELIFT_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
find_program(MLIR_TBLGEN mlir-tblgen PATHS ${STATELIFT_LLVM_ROOT}/bin NO_DEFAULT_PATH REQUIRED)

find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
foreach(name farmhash icuuc isal leveldb re2 zip zstd)
  find_library(${name}_LIBRARY ${name} REQUIRED)
endforeach()

# Debian's CMake targets lead to libMLIR.so and libLLVM.so, which take longer to load than a small
# model takes to compile, and clash with the LLVM inside TensorFlow and jaxlib. So we name the
# archives, and lld takes from them what it needs.
file(GLOB llvm_archives ${STATELIFT_LLVM_ROOT}/lib/libMLIR*.a ${STATELIFT_LLVM_ROOT}/lib/libLLVM*.a)
list(FILTER llvm_archives EXCLUDE REGEX "CAPI|Test|TableGen|Tblgen|Main\\.a$")

add_library(statelift-dependencies INTERFACE)
target_include_directories(statelift-dependencies INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(statelift-dependencies SYSTEM INTERFACE
                           ${STATELIFT_LLVM_ROOT}/include ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(statelift-dependencies INTERFACE
                      ${llvm_archives} protobuf::libprotobuf Eigen3::Eigen ZLIB::ZLIB
                      ${farmhash_LIBRARY} ${icuuc_LIBRARY} ${isal_LIBRARY} ${leveldb_LIBRARY}
                      ${re2_LIBRARY} ${zip_LIBRARY} ${zstd_LIBRARY})
