// numpy's .npy format, and .npz, which is a zip archive of .npy files.

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/TensorIO.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Regex.h"

#include <deque>
#include <zip.h>

using llvm::StringRef;

namespace statelift {
namespace {

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
constexpr llvm::StringLiteral kRemedy =
    "save an array of numbers, or of dtype str or bytes";

/// What `pattern` captures in the value of a key of the header's dictionary.
StringRef headerField(StringRef header, StringRef key, StringRef pattern) {
  llvm::SmallVector<StringRef> groups;
  require(llvm::Regex(text("'", key, "' *: *", pattern)).match(header, &groups),
          "its header has no plain '", key, "'; ", kRemedy);
  return groups[1];
}

/// Takes the magic, the version and the header off the front of `bytes`.
StringRef consumeHeader(StringRef &bytes) {
  require(bytes.consume_front(kMagic) && bytes.size() >= 6,
          "it is not a .npy file; write it with numpy.save");
  bool isVersion1 = bytes[0] == 1;
  const char *field = bytes.data() + 2;
  size_t length = isVersion1 ? llvm::support::endian::read16le(field)
                             : llvm::support::endian::read32le(field);
  bytes = bytes.drop_front(isVersion1 ? 4 : 6);
  require(length <= bytes.size(), "it is cut short");
  StringRef header = bytes.take_front(length);
  bytes = bytes.drop_front(length);
  return header;
}

Shape parseShape(StringRef tuple) {
  Shape shape;
  for (StringRef size : llvm::split(tuple, ','))
    if (!size.trim().empty())
      require(!size.trim().getAsInteger(10, shape.emplace_back()),
              "its shape is damaged");
  return shape;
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

/// A descr is a byte order, a kind and a size, as in "<f4".
uint32_t sizeIn(StringRef descr) {
  uint32_t size = 0;
  descr.drop_front(2).getAsInteger(10, size);
  return size;
}

Tensor decodeNumbers(StringRef bytes, StringRef descr, const Shape &shape) {
  size_t size = sizeIn(descr);
  std::optional<DType> dtype = findDType(static_cast<Kind>(descr[1]), size);
  if (!dtype)
    fail("its dtype '", descr, "' is not supported; ", kRemedy);
  require(numElements(shape) * size <= bytes.size(), "it is cut short");
  Tensor tensor = Tensor(*dtype, shape, bytes.data()).clone();
  if (descr[0] == '>') {
    size_t word = isComplex(*dtype) ? size / 2 : size;
    for (size_t at = 0; at < tensor.byteSize(); at += word)
      std::reverse(tensor.data() + at, tensor.data() + at + word);
  }
  return tensor;
}

std::string fromUtf32(StringRef bytes, bool isBigEndian) {
  auto order = isBigEndian ? llvm::endianness::big : llvm::endianness::little;
  std::string string(bytes.size(), '\0');
  char *end = string.data();
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t point = llvm::support::endian::read32(bytes.data() + at, order);
    require(llvm::ConvertCodePointToUTF8(point, end),
            "it holds a string that is not valid Unicode");
  }
  string.resize(end - string.data());
  return string;
}

/// 'S' holds bytes and 'U' code points, both padded with NULs to one width.
Tensor decodeStrings(StringRef bytes, StringRef descr, const Shape &shape) {
  bool isUnicode = descr[1] == 'U';
  size_t width = size_t{sizeIn(descr)} * (isUnicode ? 4 : 1);
  require(width > 0, "its strings have no width");
  require(std::cmp_less_equal(numElements(shape), bytes.size() / width),
          "it is cut short");
  Tensor tensor(DType::String, shape);
  for (auto [index, string] : llvm::enumerate(tensor.strings())) {
    StringRef stored = bytes.substr(index * width, width);
    string = isUnicode ? fromUtf32(stored, descr[0] == '>') : stored.str();
    string.resize(StringRef(string).rtrim('\0').size());
  }
  return tensor;
}

Tensor decodeNpy(StringRef bytes) {
  StringRef header = consumeHeader(bytes);
  StringRef descr = headerField(header, "descr", "'([<>|=][^']+)'");
  require(descr[1] != 'O', "it holds pickled objects, which are never loaded; ",
          kRemedy);
  Shape shape = parseShape(headerField(header, "shape", "\\(([^)]*)\\)"));
  Tensor tensor = descr[1] == 'S' || descr[1] == 'U'
                      ? decodeStrings(bytes, descr, shape)
                      : decodeNumbers(bytes, descr, shape);
  bool columnMajor =
      headerField(header, "fortran_order", "(True|False)") == "True";
  return columnMajor ? fromColumnMajor(tensor) : tensor;
}

/// The bytes that each element takes in a file.
size_t storedSize(const Tensor &tensor) {
  if (tensor.dtype() != DType::String)
    return sizeOf(tensor.dtype());
  size_t longest = 1;
  for (const std::string &string : tensor.strings())
    longest = std::max(longest, string.size());
  return longest;
}

void writeStrings(llvm::raw_ostream &os, const Tensor &tensor, size_t width) {
  for (const std::string &string : tensor.strings()) {
    require(!string.ends_with('\0'),
            "a string ends in a NUL byte, which numpy ",
            "would drop; print it, or call the model from Python");
    (os << string).write_zeros(width - string.size());
  }
}

std::string encodeNpy(const Tensor &tensor) {
  if (tensor.dtype() == DType::BFloat16)
    return encodeNpy(convertFaithfully(tensor, DType::Float32));
  size_t width = storedSize(tensor);
  std::string header =
      text("{'descr': '<", static_cast<char>(kindOf(tensor.dtype())), width,
           "', 'fortran_order': False, 'shape': (");
  for (int64_t size : tensor.shape())
    header += text(size, ",");
  header += ")}";
  // The elements start at a multiple of 64, after ten bytes and the header.
  header.resize(llvm::alignTo(header.size() + 11, 64) - 11, ' ');

  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  os << kMagic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(os, header.size() + 1,
                                         llvm::endianness::little);
  os << header << '\n';
  if (tensor.dtype() == DType::String)
    writeStrings(os, tensor, width);
  else
    os << tensor.bytes();
  return bytes;
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive openArchive(const std::filesystem::path &path, int flags) {
  int code = 0;
  if (zip_t *archive = zip_open(path.c_str(), flags, &code))
    return {archive, zip_discard};
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open ", path, " as a .npz file: ", reason);
}

std::string readMember(zip_t *archive, zip_uint64_t index) {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file)
    fail(zip_strerror(archive));
  // The size in the directory may lie. Reading to the end checks the CRC too.
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (zip_int64_t size = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (size < 0)
      fail(zip_file_strerror(file.get()));
    bytes.append(chunk.data(), size);
  }
  return bytes;
}

} // namespace

Tensor readNpy(const std::filesystem::path &path) {
  auto file = readFile(path);
  try {
    return decodeNpy(file->getBuffer());
  } catch (const Error &error) {
    fail("cannot read ", path, ": ", error.what());
  }
}

NamedTensors readNpz(const std::filesystem::path &path) {
  Archive archive = openArchive(path, ZIP_RDONLY);
  NamedTensors tensors;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    StringRef name = zip_get_name(archive.get(), i, 0);
    name.consume_back(".npy");
    try {
      tensors[name.str()] = decodeNpy(readMember(archive.get(), i));
    } catch (const Error &error) {
      fail("cannot read '", name, "' in ", path, ": ", error.what());
    }
  }
  return tensors;
}

void writeNpz(const std::filesystem::path &path, const NamedTensors &tensors) {
  // libzip writes on closing, to a draft that it then renames.
  Archive archive = openArchive(path, ZIP_CREATE | ZIP_TRUNCATE);
  auto check = [&](bool succeeded) {
    if (!succeeded)
      fail("cannot write ", path, ": ", zip_strerror(archive.get()));
  };
  std::deque<std::string> members;
  for (const auto &[name, tensor] : tensors) {
    try {
      members.push_back(encodeNpy(tensor));
    } catch (const Error &error) {
      fail("cannot write '", name, "' to ", path, ": ", error.what());
    }
    const std::string &bytes = members.back();
    zip_source_t *source =
        zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(),
                                     source, ZIP_FL_ENC_UTF_8);
    check(index >= 0);
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}

} // namespace statelift
