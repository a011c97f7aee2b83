// The safetensors format: the length of a JSON header, the header, the data.

#include "Formats/Files.h"
#include "Formats/InputFile.h"
#include "Formats/Json.h"
#include "Text/Llvm.h"
#include "statelift/TensorIO.h"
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
constexpr uint64_t kLengthBytes = 8;
constexpr StringLiteral kMetadata = "__metadata__";

/// Returns the header, and the offset in the file at which the data starts.
std::pair<json::Object, uint64_t> readHeader(const InputFile &file) {
  std::string start = file.read(0, kLengthBytes + 1);
  require(start.size() > kLengthBytes && start.back() == '{',
          ErrorKind::DamagedFile,
          "it is cut short, or is not a safetensors file");
  uint64_t length = llvm::support::endian::read64le(start.data());
  require(length <= kMaxHeaderBytes, ErrorKind::DamagedFile, "its header has ",
          length, " bytes, and the limit is ", kMaxHeaderBytes);
  require(length <= file.size() - kLengthBytes, ErrorKind::DamagedFile,
          "it is cut short");
  std::string header = file.read(kLengthBytes, length);
  std::optional<json::Value> parsed = parseJson(header);
  if (!parsed || !parsed->getAsObject())
    fail(ErrorKind::DamagedFile, "its header is damaged");
  return {std::move(*parsed->getAsObject()), kLengthBytes + length};
}

/// Where a tensor lies in the data.
struct Entry {
  uint64_t begin, end;
  std::string key;
  DType dtype;
  Shape shape;
};

Entry locate(const std::string &key, const json::Value &entry,
             uint64_t dataSize) {
  std::string code;
  Shape shape;
  std::vector<uint64_t> ends;
  json::Path::Root root;
  json::ObjectMapper fields(entry, root);
  require(fields && fields.map("dtype", code) && fields.map("shape", shape) &&
              fields.map("data_offsets", ends) && ends.size() == 2,
          ErrorKind::DamagedFile, "its header is damaged at '", key, "'");
  for (int index = 0; index < kNumDTypes; ++index) {
    auto dtype = static_cast<DType>(index);
    if (dtype == DType::String || typeCode(dtype) != code)
      continue;
    require(ends[0] <= ends[1] &&
                ends[1] - ends[0] == numDeclaredElements(shape) * sizeOf(dtype),
            ErrorKind::DamagedFile, "the size of '", key,
            "' does not fit its shape ", shape);
    require(ends[1] <= dataSize, ErrorKind::DamagedFile,
            "it is cut short, and lacks the end of '", key, "'");
    return {ends[0], ends[1], key, dtype, shape};
  }
  fail(ErrorKind::Unsupported, "'", key, "' has the dtype ", code,
       ", which is not supported");
}

NamedTensors decode(const InputFile &file) {
  auto [header, start] = readHeader(file);
  std::vector<Entry> entries;
  for (const auto &[key, entry] : header)
    if (StringRef(key) != kMetadata)
      entries.push_back(locate(key.str(), entry, file.size() - start));
  // The tensors must tile the data exactly. That also keeps a small file from
  // asking for much memory.
  std::ranges::sort(entries, {}, [](const Entry &entry) {
    return std::pair(entry.begin, entry.end);
  });
  uint64_t next = 0;
  for (const Entry &entry : entries)
    require(entry.begin == std::exchange(next, entry.end),
            ErrorKind::DamagedFile,
            "its tensors overlap, or have gaps between them");
  require(start + next == file.size(), ErrorKind::DamagedFile,
          "it has bytes after its last tensor");

  NamedTensors tensors;
  for (const Entry &entry : entries) {
    const Tensor &tensor = tensors[entry.key] = {entry.dtype, entry.shape};
    file.read(start + entry.begin, {tensor.data(), tensor.byteSize()});
    if (tensor.dtype() == DType::Bool)
      for (std::byte &flag : std::span(tensor.data(), tensor.byteSize()))
        flag = std::min(flag, std::byte{1});
  }
  return tensors;
}

} // namespace

NamedTensors readSafetensors(const std::filesystem::path &path) {
  return decodeFile(InputFile(path), decode);
}

void writeSafetensors(const std::filesystem::path &path,
                      const NamedTensors &tensors) {
  std::vector<std::pair<std::string, Tensor>> stored;
  for (const auto &[key, tensor] : tensors)
    if (tensor.dtype() != DType::String)
      stored.emplace_back(key, asStored(tensor));
  // The format allows no padding. Storing the widest dtypes first keeps every
  // tensor aligned.
  std::ranges::sort(stored, std::greater(), [](const auto &entry) {
    return sizeOf(entry.second.dtype());
  });

  json::Object entries;
  uint64_t offset = 0;
  for (const auto &[key, tensor] : stored) {
    require(key != kMetadata && json::isUTF8(key), ErrorKind::Unsupported,
            "cannot write ", path, ": safetensors cannot hold the key '", key,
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
