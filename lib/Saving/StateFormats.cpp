#include "Saving/StateFormats.h"

#include "IR/Mlir.h"
#include "Text/Llvm.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

/// Strings that a format cannot hold are stored as two arrays: their bytes
/// under their key, and their lengths under the key with this suffix.
constexpr std::string_view kLengths = "/.lengths";

/// numpy pads strings with NULs to one width, and drops all NULs at their ends.
bool suitsNumpy(const Tensor &strings) {
  constexpr size_t kMaxPadding = 64 << 20;
  size_t longest = 0;
  size_t total = 0;
  for (const std::string &string : strings.strings()) {
    if (string.ends_with('\0'))
      return false;
    longest = std::max(longest, string.size());
    total += string.size();
  }
  return longest * strings.size() - total <= kMaxPadding;
}

std::pair<Tensor, Tensor> splitStrings(const Tensor &strings) {
  Tensor lengths(DType::Int64, strings.shape());
  int64_t total = 0;
  for (auto [length, string] :
       llvm::zip(lengths.as<int64_t>(), strings.strings()))
    total += length = std::ssize(string);
  Tensor bytes(DType::UInt8, {total});
  uint8_t *next = bytes.as<uint8_t>().data();
  for (const std::string &string : strings.strings())
    next = llvm::copy(string, next);
  return {bytes, lengths};
}

/// Returns null unless the lengths add up to the number of bytes.
Tensor joinStrings(const Tensor &bytes, const Tensor &lengths) {
  if (bytes.dtype() != DType::UInt8 || lengths.dtype() != DType::Int64)
    return {};
  Tensor strings(DType::String, lengths.shape());
  StringRef rest = bytes.bytes();
  for (auto [length, string] :
       llvm::zip(lengths.as<int64_t>(), strings.strings())) {
    if (static_cast<uint64_t>(length) > rest.size())
      return {};
    string = rest.take_front(length);
    rest = rest.drop_front(length);
  }
  return rest.empty() ? strings : Tensor();
}

} // namespace

StateFormat stateFormatOf(const fs::path &file) {
  std::string extension = StringRef(file.extension().native()).lower();
  require(extension == ".safetensors" || extension == ".npz", file,
          " is no name for a state file, which ends in .safetensors or .npz");
  return extension == ".npz" ? StateFormat::Npz : StateFormat::Safetensors;
}

void writeStateFile(const fs::path &file, NamedTensors tensors) {
  bool isNpz = stateFormatOf(file) == StateFormat::Npz;
  for (auto &[key, tensor] : tensors) {
    if (tensor.dtype() != DType::String || (isNpz && suitsNumpy(tensor)))
      continue;
    auto [bytes, lengths] = splitStrings(tensor);
    tensor = bytes;
    require(tensors.try_emplace(text(key, kLengths), lengths).second,
            "the strings of '", key, "' need the key '", key, kLengths,
            "', which a variable has; rename that");
  }
  isNpz ? writeNpz(file, tensors) : writeSafetensors(file, tensors);
}

NamedTensors readStateFile(const fs::path &file, const Screen &screen) {
  auto filter = [&](const std::string &key, const Shape &shape) {
    if (!key.ends_with(kLengths))
      screen(key, shape);
    return true;
  };
  NamedTensors tensors = stateFormatOf(file) == StateFormat::Npz
                             ? readNpz(file, filter)
                             : readSafetensors(file);
  for (auto &[key, tensor] : tensors)
    if (auto lengths = tensors.extract(text(key, kLengths))) {
      tensor = joinStrings(tensor, lengths.mapped());
      require(static_cast<bool>(tensor), ErrorKind::DamagedFile, "cannot read ",
              file, ": '", lengths.key(), "' does not fit the bytes of '", key,
              "'");
    }
  return tensors;
}

Tensor joinComplexPairs(const Tensor &stored) {
  Shape shape = stored.shape();
  if (stored.dtype() != DType::Float64 || shape.empty() || shape.back() != 2)
    return {};
  shape.pop_back();
  return Tensor(DType::Complex128, shape, stored.data()).clone();
}

} // namespace statelift
