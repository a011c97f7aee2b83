#include "Formats/Numpy.h"

#include "Formats/InputFile.h"
#include "Text/Llvm.h"
#include "statelift/TensorIO.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

using llvm::StringRef;

namespace statelift {
namespace npy {
namespace {

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 1 << 20;
constexpr llvm::StringLiteral kRemedy =
    "save an array of numbers, or of dtype str or bytes";
constexpr llvm::StringLiteral kCutShort =
    "it is cut short; copy or save it again";
constexpr llvm::StringLiteral kDamaged =
    "its header is damaged; copy or save it again";

void requireMagic(StringRef start) {
  require(!start.empty(), ErrorKind::DamagedFile,
          "it is empty; write it with numpy.save");
  require(!start.starts_with("PK"),
          "it is a .npz archive of arrays by name, "
          "not a .npy file of one; write the array with numpy.save");
  require(!start.starts_with("\x80"), ErrorKind::Unsupported,
          "it holds pickled objects, which are "
          "never loaded; write the array with numpy.save");
  require(kMagic.starts_with(start), ErrorKind::DamagedFile,
          "it is not a .npy file; write it with numpy.save");
}

/// Reads the text of the Python dictionary that describes the array.
std::string takeDictionary(Input &input) {
  requireMagic(
      input.take(std::min<uint64_t>(input.bytesLeft(), kMagic.size())));
  int version = static_cast<uint8_t>(input.take(2).front());
  require(version >= 1 && version <= 3, ErrorKind::Unsupported,
          "it has the unknown format ", version, "; write it with numpy.save");
  std::string field = input.take(version == 1 ? 2 : 4);
  field.resize(4);
  size_t length = llvm::support::endian::read32le(field.data());
  require(length <= kMaxHeaderBytes, ErrorKind::DamagedFile, kDamaged);
  return input.take(length);
}

/// Returns the rest of the dictionary after the key and its colon.
StringRef valueOf(StringRef dictionary, StringRef key) {
  StringRef rest = dictionary.split(text("'", key, "'")).second.ltrim();
  require(rest.consume_front(":"), ErrorKind::DamagedFile, kDamaged);
  return rest.ltrim();
}

/// Returns the text between the delimiters at the front of `value`.
StringRef within(StringRef value, StringRef open, char close) {
  require(value.consume_front(open) && value.contains(close),
          ErrorKind::DamagedFile, kDamaged);
  return value.split(close).first;
}

Shape parseShape(StringRef tuple) {
  Shape shape;
  // Python 2 wrote an L after a long.
  for (StringRef size : llvm::split(tuple, ','))
    if (!size.trim().empty())
      require(!size.trim().rtrim('L').getAsInteger(10, shape.emplace_back()),
              ErrorKind::DamagedFile, kDamaged);
  numDeclaredElements(shape);
  return shape;
}

/// A descr is a byte order, a kind and a size, as in "<f4".
void parseDescr(StringRef descr, Header &header) {
  header.isBigEndian = descr.starts_with(">");
  StringRef type = descr.ltrim("<>|=");
  require(!type.empty(), ErrorKind::DamagedFile, kDamaged);
  char kind = type.front();
  require(kind != 'O', ErrorKind::Unsupported,
          "it holds pickled objects, which are never loaded; ", kRemedy);
  uint32_t size = 0;
  bool hasSize = !type.drop_front().getAsInteger(10, size);
  header.isUnicode = kind == 'U';
  header.width = size_t{size} * (header.isUnicode ? 4 : 1);
  // numpy saves the dtypes of ml_dtypes as raw bytes. Of those, only bfloat16
  // is two bytes wide.
  std::optional<DType> dtype = kind == 'S' || kind == 'U' ? DType::String
                               : type == "V2"
                                   ? DType::BFloat16
                                   : findDType(static_cast<Kind>(kind), size);
  if (!hasSize || !dtype)
    fail(ErrorKind::Unsupported, "its dtype '", descr.take_front(16), "'",
         kind == 'M' || kind == 'm' ? ", of dates or times," : "",
         " is not supported; convert it with astype");
  require(header.width > 0, ErrorKind::Unsupported,
          "its strings have no width; ", kRemedy);
  header.dtype = *dtype;
}

Tensor fromColumnMajor(const Tensor &stored) {
  Tensor result(stored.dtype(), stored.shape());
  Shape strides = rowMajorStrides(stored.shape());
  size_t size = sizeOf(stored.dtype());
  for (int64_t from = 0; from < stored.size(); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (auto [extent, stride] : llvm::zip(stored.shape(), strides)) {
      to += rest % extent * stride;
      rest /= extent;
    }
    if (stored.dtype() == DType::String)
      result.strings()[to] = stored.strings()[from];
    else
      std::copy_n(stored.data() + from * size, size, result.data() + to * size);
  }
  return result;
}

Tensor readNumbers(Input &input, const Header &header) {
  Tensor tensor = input.take(header.dtype, header.shape);
  std::span bytes(tensor.data(), tensor.byteSize());
  if (header.isBigEndian) {
    size_t word = sizeOf(partOf(header.dtype));
    for (size_t at = 0; at < bytes.size(); at += word)
      std::ranges::reverse(bytes.subspan(at, word));
  }
  // To numpy any byte but zero is true, while compiled code expects a one.
  if (header.dtype == DType::Bool)
    for (std::byte &flag : bytes)
      flag = std::min(flag, std::byte{1});
  return tensor;
}

std::string fromUtf32(StringRef bytes, bool isBigEndian) {
  auto order = isBigEndian ? llvm::endianness::big : llvm::endianness::little;
  std::string string(bytes.size(), '\0');
  char *end = string.data();
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t point = llvm::support::endian::read32(bytes.data() + at, order);
    require(llvm::ConvertCodePointToUTF8(point, end), ErrorKind::DamagedFile,
            "it holds a string that is not valid Unicode");
  }
  string.resize(end - string.data());
  return string;
}

Tensor readStrings(Input &input, const Header &header) {
  Tensor padded =
      input.take(DType::UInt8, {numElements(header.shape),
                                static_cast<int64_t>(header.width)});
  Tensor tensor(DType::String, header.shape);
  for (auto [index, string] : llvm::enumerate(tensor.strings())) {
    StringRef stored =
        padded.bytes().substr(index * header.width, header.width);
    string =
        header.isUnicode
            ? StringRef(fromUtf32(stored, header.isBigEndian)).rtrim('\0').str()
            : stored.rtrim('\0').str();
  }
  return tensor;
}

/// Returns a matrix with a row of bytes for each string, padded to the longest.
Tensor padStrings(const Tensor &tensor) {
  int64_t width = 1;
  for (const std::string &string : tensor.strings()) {
    require(!string.ends_with('\0'), ErrorKind::Unsupported,
            "a string ends in a NUL byte, which numpy ",
            "would drop; print it, or call the model from Python");
    width = std::max(width, std::ssize(string));
  }
  Tensor padded(DType::UInt8, {tensor.size(), width});
  std::span<uint8_t> bytes = padded.as<uint8_t>();
  std::ranges::fill(bytes, 0);
  for (auto [index, string] : llvm::enumerate(tensor.strings()))
    llvm::copy(string, bytes.subspan(index * width).begin());
  return padded;
}

std::string headerOf(const Tensor &tensor, size_t width) {
  std::string dictionary =
      text("{'descr': '<", static_cast<char>(kindOf(tensor.dtype())), width,
           "', 'fortran_order': False, 'shape': (");
  for (int64_t size : tensor.shape())
    dictionary += text(size, ",");
  dictionary += ")}";
  // The elements start at a multiple of 64, after ten bytes and the dictionary.
  dictionary.resize(llvm::alignTo(dictionary.size() + 11, 64) - 11, ' ');

  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  os << kMagic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(os, dictionary.size() + 1,
                                         llvm::endianness::little);
  os << dictionary << '\n';
  return bytes;
}

} // namespace

Tensor Input::take(DType dtype, const Shape &shape) {
  require(numDeclaredElements(shape) * sizeOf(dtype) <= left,
          ErrorKind::DamagedFile, kCutShort);
  Tensor tensor(dtype, shape);
  read({tensor.data(), tensor.byteSize()});
  left -= tensor.byteSize();
  return tensor;
}

std::string Input::take(size_t size) {
  return std::string(take(DType::UInt8, {static_cast<int64_t>(size)}).bytes());
}

Header readHeader(Input &input) {
  std::string dictionary = takeDictionary(input);
  std::ranges::replace(dictionary, '"', '\'');
  StringRef descr = valueOf(dictionary, "descr");
  require(!descr.starts_with("["), ErrorKind::Unsupported,
          "it is a structured array, with named fields; save each field as an "
          "array of its own");
  Header header{};
  parseDescr(within(descr, "'", '\''), header);
  header.shape = parseShape(within(valueOf(dictionary, "shape"), "(", ')'));
  StringRef order = valueOf(dictionary, "fortran_order");
  header.isColumnMajor = order.starts_with("True");
  require(header.isColumnMajor || order.starts_with("False"),
          ErrorKind::DamagedFile, kDamaged);
  return header;
}

Tensor readElements(Input &input, const Header &header) {
  Tensor tensor = header.dtype == DType::String ? readStrings(input, header)
                                                : readNumbers(input, header);
  return header.isColumnMajor ? fromColumnMajor(tensor) : tensor;
}

Encoded encode(const Tensor &tensor) {
  if (tensor.dtype() == DType::BFloat16)
    return encode(convertFaithfully(tensor, DType::Float32));
  if (tensor.dtype() != DType::String)
    return {headerOf(tensor, sizeOf(tensor.dtype())), tensor};
  Tensor padded = padStrings(tensor);
  return {headerOf(tensor, padded.shape().back()), padded};
}

} // namespace npy

Tensor readNpy(const std::filesystem::path &path) {
  return decodeFile(InputFile(path), [](const InputFile &file) {
    uint64_t next = 0;
    npy::Input input(file.size(), [&](std::span<std::byte> bytes) {
      file.read(std::exchange(next, next + bytes.size()), bytes);
    });
    return npy::readElements(input, npy::readHeader(input));
  });
}

} // namespace statelift
