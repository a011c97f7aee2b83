// The safetensors format: the length of a JSON header, the header, the data.

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/Json.h"
#include "Support/TensorIO.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"

namespace json = llvm::json;
using llvm::StringLiteral;
using llvm::StringRef;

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

/// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr StringLiteral kMetadata = "__metadata__";

/// Takes the length and the header off the front of `bytes`.
json::Object consumeHeader(StringRef &bytes) {
  require(bytes.size() > 8 && bytes[8] == '{',
          "it is cut short, or is not a safetensors file");
  uint64_t length = llvm::support::endian::read64le(bytes.data());
  bytes = bytes.drop_front(8);
  require(length <= kMaxHeaderBytes, "its header has ", length,
          " bytes, and the limit is ", kMaxHeaderBytes);
  require(length <= bytes.size(), "it is cut short");
  StringRef header = bytes.take_front(length);
  bytes = bytes.drop_front(length);
  std::optional<json::Value> parsed = parseJson(header);
  if (!parsed || !parsed->getAsObject())
    fail("its header is damaged");
  return std::move(*parsed->getAsObject());
}

/// A tensor that refers to its place in `data`.
Tensor locate(const std::string &key, const json::Value &entry,
              StringRef data) {
  std::string code;
  Shape shape;
  std::vector<uint64_t> ends;
  json::Path::Root root;
  json::ObjectMapper fields(entry, root);
  require(fields && fields.map("dtype", code) && fields.map("shape", shape) &&
              fields.map("data_offsets", ends) && ends.size() == 2,
          "its header is damaged at '", key, "'");
  for (int index = 0; index < kNumDTypes; ++index) {
    auto dtype = static_cast<DType>(index);
    if (dtype == DType::String || typeCode(dtype) != code)
      continue;
    require(ends[0] <= ends[1] &&
                ends[1] - ends[0] == numElements(shape) * sizeOf(dtype),
            "the size of '", key, "' does not fit its shape ", shape);
    require(ends[1] <= data.size(), "it is cut short, and lacks the end of '",
            key, "'");
    return {dtype, shape, data.data() + ends[0]};
  }
  fail("'", key, "' has the dtype ", code, ", which is not supported");
}

NamedTensors decode(StringRef bytes) {
  NamedTensors tensors;
  std::vector<std::pair<const char *, size_t>> places;
  for (const auto &[key, entry] : consumeHeader(bytes))
    if (StringRef(key) != kMetadata) {
      const Tensor &tensor = tensors[key.str()] =
          locate(key.str(), entry, bytes);
      places.emplace_back(tensor.bytes().data(), tensor.byteSize());
    }
  // This also keeps a small file from asking for much memory.
  llvm::sort(places);
  const char *next = bytes.begin();
  for (auto [start, size] : places) {
    require(start == next, "its tensors overlap, or have gaps between them");
    next += size;
  }
  require(next == bytes.end(), "it has bytes after its last tensor");

  for (Tensor &tensor : llvm::make_second_range(tensors)) {
    tensor = tensor.clone();
    if (tensor.dtype() == DType::Bool)
      for (std::byte &flag : std::span(tensor.data(), tensor.byteSize()))
        flag = std::min(flag, std::byte{1});
  }
  return tensors;
}

} // namespace

NamedTensors readSafetensors(const std::filesystem::path &path) {
  auto file = readFile(path);
  try {
    return decode(file->getBuffer());
  } catch (const Error &error) {
    fail("cannot read ", path, ": ", error.what());
  }
}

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

  json::Object entries;
  uint64_t offset = 0;
  for (const auto &[key, tensor] : stored) {
    require(key != kMetadata && json::isUTF8(key), "cannot write ", path,
            ": safetensors cannot hold the key '", key,
            "', which is reserved or is not UTF-8; rename the variable");
    uint64_t begin = std::exchange(offset, offset + tensor.byteSize());
    entries[key] = json::Object{{"dtype", typeCode(tensor.dtype())},
                                {"shape", tensor.shape()},
                                {"data_offsets", {begin, offset}}};
  }
  std::string header = text(json::Value(std::move(entries)));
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
