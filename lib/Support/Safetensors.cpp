// The safetensors format: the length of a JSON header, the header, the data.

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/TensorIO.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

namespace statelift {
namespace {

std::string typeCode(DType dtype) {
  if (dtype == DType::Bool)
    return "BOOL";
  if (dtype == DType::BFloat16)
    return "BF16";
  return text(llvm::toUpper(static_cast<char>(kindOf(dtype))),
              8 * sizeOf(dtype));
}

Tensor asStored(const Tensor &tensor) {
  if (tensor.dtype() != DType::Complex128)
    return tensor;
  Shape pairs = tensor.shape();
  pairs.push_back(2);
  return {DType::Float64, pairs, tensor.data()};
}

} // namespace

void writeSafetensors(const std::filesystem::path &path,
                      const NamedTensors &tensors) {
  std::vector<std::pair<std::string, Tensor>> stored;
  for (const auto &[key, tensor] : tensors)
    if (tensor.dtype() != DType::String)
      stored.emplace_back(key, asStored(tensor));
  // The format allows no padding. With the widest first, all are aligned.
  std::ranges::sort(stored, std::greater(), [](const auto &entry) {
    return sizeOf(entry.second.dtype());
  });

  llvm::json::Object entries;
  uint64_t offset = 0;
  for (const auto &[key, tensor] : stored) {
    uint64_t begin = std::exchange(offset, offset + tensor.byteSize());
    entries[key] = llvm::json::Object{{"dtype", typeCode(tensor.dtype())},
                                      {"shape", tensor.shape()},
                                      {"data_offsets", {begin, offset}}};
  }
  std::string header = text(llvm::json::Value(std::move(entries)));
  header.resize(llvm::alignTo(header.size(), 8), ' ');

  writeFile(path, [&](llvm::raw_ostream &os) {
    llvm::support::endian::write<uint64_t>(os, header.size(),
                                           llvm::endianness::little);
    os << header;
    for (const auto &entry : stored)
      os << entry.second.bytes();
  });
}

} // namespace statelift
