// numpy's .npy format, and .npz, which is a zip archive of .npy files.

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/TensorIO.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Regex.h"

#include <deque>
#include <zip.h>

using llvm::StringRef;

namespace statelift {
namespace {

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

/// What `pattern` captures in the value of a key of the header's dictionary.
StringRef headerField(StringRef header, StringRef key, StringRef pattern) {
  llvm::SmallVector<StringRef> groups;
  require(llvm::Regex(text("'", key, "' *: *", pattern)).match(header, &groups),
          "its header has no plain '", key, "'; save an array of numbers");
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
    std::copy_n(stored.data() + from * size, size, result.data() + to * size);
  }
  return result;
}

Tensor decodeNpy(StringRef bytes) {
  StringRef header = consumeHeader(bytes);
  StringRef descr = headerField(header, "descr", "'([<>|=][^']+)'");
  require(descr[1] != 'O', "it holds pickled objects, which are never loaded; "
                           "save an array of numbers");
  size_t size = 0;
  descr.drop_front(2).getAsInteger(10, size);
  std::optional<DType> dtype = findDType(static_cast<Kind>(descr[1]), size);
  if (!dtype)
    fail("its dtype '", descr, "' is not supported; save an array of numbers");

  Shape shape = parseShape(headerField(header, "shape", "\\(([^)]*)\\)"));
  require(numElements(shape) * size <= bytes.size(), "it is cut short");
  Tensor tensor = Tensor(*dtype, shape, bytes.data()).clone();
  if (descr[0] == '>') {
    size_t word = isComplex(*dtype) ? size / 2 : size;
    for (size_t at = 0; at < tensor.byteSize(); at += word)
      std::reverse(tensor.data() + at, tensor.data() + at + word);
  }
  bool columnMajor =
      headerField(header, "fortran_order", "(True|False)") == "True";
  return columnMajor ? fromColumnMajor(tensor) : tensor;
}

std::string encodeNpy(const Tensor &tensor) {
  if (tensor.dtype() == DType::BFloat16)
    return encodeNpy(convertFaithfully(tensor, DType::Float32));
  require(tensor.dtype() != DType::String, "strings cannot be written");
  std::string header =
      text("{'descr': '<", static_cast<char>(kindOf(tensor.dtype())),
           sizeOf(tensor.dtype()), "', 'fortran_order': False, 'shape': (");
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
  os << header << '\n' << tensor.bytes();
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
    const std::string &bytes = members.emplace_back(encodeNpy(tensor));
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
