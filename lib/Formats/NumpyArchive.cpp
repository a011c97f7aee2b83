// numpy's .npz format, which is a zip archive of .npy files.

#include "Base/Memory.h"
#include "Formats/Files.h"
#include "Formats/InputFile.h"
#include "Formats/Numpy.h"
#include "Text/Llvm.h"
#include "statelift/TensorIO.h"

#include <deque>
#include <zip.h>

using llvm::StringRef;

namespace statelift {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Buffer = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

/// The highest compression ratio of deflate, the method that numpy uses.
constexpr uint64_t kMaxCompression = 1032;
/// The signature of a zip file's last record, and that record's size.
constexpr llvm::StringLiteral kEndOfArchive = "PK\5\6";
constexpr size_t kEndOfArchiveSize = 22;

Buffer adopt(zip_source_t *source) {
  if (!source)
    failForMemory();
  return {source, zip_source_free};
}

/// Throws libzip's last error. `kind` applies unless the error implies another.
[[noreturn]] void failWithErrorOf(zip_t *archive, ErrorKind kind) {
  switch (zip_error_code_zip(zip_get_error(archive))) {
  case ZIP_ER_MEMORY:
    failForMemory();
  case ZIP_ER_COMPNOTSUPP:
  case ZIP_ER_ENCRNOTSUPP:
  case ZIP_ER_NOPASSWD:
    fail(ErrorKind::Unsupported, zip_strerror(archive));
  default:
    fail(kind, zip_strerror(archive));
  }
}

/// Lets libzip read a file. It must outlive the archive.
struct FileSource {
  Buffer buffer() {
    return adopt(zip_source_function_create(
        [](void *self, void *data, zip_uint64_t size,
           zip_source_cmd_t command) {
          return static_cast<FileSource *>(self)->handle(command, data, size);
        },
        this, nullptr));
  }

  zip_int64_t handle(zip_source_cmd_t command, void *data, uint64_t size) {
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
      static_cast<zip_stat_t *>(data)->size = file.size();
      static_cast<zip_stat_t *>(data)->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_SEEK:
      return seek(zip_source_seek_compute_offset(offset, file.size(), data,
                                                 size, &error));
    case ZIP_SOURCE_TELL:
      return static_cast<zip_int64_t>(offset);
    case ZIP_SOURCE_READ:
      return read({static_cast<std::byte *>(data),
                   std::min(size, file.size() - offset)});
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data(&error, data, size);
    default:
      return 0;
    }
  }

  zip_int64_t seek(zip_int64_t target) {
    if (target < 0)
      return -1;
    offset = target;
    return 0;
  }

  /// No exception may pass through libzip.
  zip_int64_t read(std::span<std::byte> bytes) {
    try {
      file.read(offset, bytes);
    } catch (const Error &) {
      zip_error_set(&error, ZIP_ER_READ, EIO);
      return -1;
    }
    offset += bytes.size();
    return std::ssize(bytes);
  }

  const InputFile &file;
  uint64_t offset = 0;
  zip_error_t error{};
};

Archive open(const Buffer &buffer, int flags) {
  Archive archive(zip_open_from_source(buffer.get(), flags, nullptr),
                  zip_discard);
  require(archive != nullptr, ErrorKind::DamagedFile,
          "it is damaged or cut short; copy or save it again");
  zip_source_keep(buffer.get());
  return archive;
}

void requireArchive(StringRef bytes) {
  require(!bytes.starts_with("\x93NUMPY"),
          "it is a .npy file of one array, not a .npz archive of arrays by "
          "name; write one with numpy.savez(file, name=array)");
  require(!bytes.starts_with("\x80"), ErrorKind::Unsupported,
          "it holds pickled objects, which are never loaded; write the arrays "
          "with numpy.savez");
  require(bytes.starts_with("PK"), ErrorKind::DamagedFile,
          bytes.empty() ? "it is empty" : "it is not a .npz file",
          "; write it with numpy.savez");
}

/// Lists the members. Throws if their declared sizes exceed what deflate can
/// fit in `fileSize` bytes, which stops zip bombs.
std::vector<zip_stat_t> listMembers(zip_t *archive, uint64_t fileSize) {
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  uint64_t unpackable = fileSize * kMaxCompression;
  for (auto [index, member] : llvm::enumerate(members)) {
    if (zip_stat_index(archive, index, 0, &member) != 0)
      failWithErrorOf(archive, ErrorKind::DamagedFile);
    require(member.size <= unpackable, ErrorKind::DamagedFile,
            "it claims to hold more than ", kMaxCompression,
            " times its size, which no file of numpy's does; save it again");
    unpackable -= member.size;
  }
  return members;
}

/// Returns a null tensor if `isWanted` rejects the array's shape.
Tensor readMember(zip_t *archive, const zip_stat_t &member,
                  llvm::function_ref<bool(const Shape &)> isWanted) {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file)
    failWithErrorOf(archive, ErrorKind::DamagedFile);
  auto readSome = [&](std::span<std::byte> bytes) {
    // libzip hands lengths on to zlib and to read, which take 32 bits.
    zip_int64_t size = zip_fread(file.get(), bytes.data(),
                                 std::min<size_t>(bytes.size(), 1 << 30));
    if (size < 0)
      fail(ErrorKind::DamagedFile, "it is damaged (",
           zip_file_strerror(file.get()), "); copy or save it again");
    return size;
  };
  npy::Input input(member.size, [&](std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      size_t size = readSome(bytes);
      require(size > 0, ErrorKind::DamagedFile,
              "it is cut short; copy or save it again");
      bytes = bytes.subspan(size);
    }
  });
  npy::Header header = npy::readHeader(input);
  if (!isWanted(header.shape))
    return {};
  Tensor tensor = npy::readElements(input, header);
  // Reading to the end checks the CRC too.
  std::array<std::byte, 1> beyond;
  require(readSome(beyond) == 0, ErrorKind::DamagedFile,
          "it goes on after the end of its array; save it again");
  return tensor;
}

/// `encoded` has to outlive the archive.
void addMember(zip_t *archive, const std::string &name, npy::Encoded &encoded) {
  require(!StringRef(name).contains('\0'), ErrorKind::Unsupported,
          "its name holds a NUL byte");
  std::array<zip_buffer_fragment_t, 2> parts{
      {{reinterpret_cast<zip_uint8_t *>(encoded.header.data()),
        encoded.header.size()},
       {reinterpret_cast<zip_uint8_t *>(encoded.elements.data()),
        encoded.elements.byteSize()}}};
  Buffer source(
      zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0),
      zip_source_free);
  zip_int64_t index = zip_file_add(archive, (name + ".npy").c_str(),
                                   source.get(), ZIP_FL_ENC_UTF_8);
  if (index >= 0)
    std::ignore = source.release();
  if (index < 0 ||
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0)
    failWithErrorOf(archive, ErrorKind::Unsupported);
}

Buffer pack(const NamedTensors &tensors) {
  Buffer buffer = adopt(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  std::deque<npy::Encoded> members;
  Archive archive = open(buffer, ZIP_TRUNCATE);
  for (const auto &[name, tensor] : tensors) {
    try {
      addMember(archive.get(), name, members.emplace_back(npy::encode(tensor)));
    } catch (const Error &error) {
      failWithin(error, "in '", name, "', ");
    }
  }
  if (zip_close(archive.get()) != 0)
    failWithErrorOf(archive.get(), ErrorKind::Unsupported);
  std::ignore = archive.release();
  return buffer;
}

void drain(const Buffer &buffer, llvm::raw_ostream &os) {
  std::vector<char> chunk(1 << 20);
  zip_source_open(buffer.get());
  while (zip_int64_t size =
             zip_source_read(buffer.get(), chunk.data(), chunk.size())) {
    require(size > 0, ErrorKind::OutOfMemory,
            "cannot read a zip archive back from memory");
    os.write(chunk.data(), size);
  }
}

} // namespace

NamedTensors readNpz(const std::filesystem::path &path,
                     const ArrayFilter &isWanted) {
  InputFile file(path);
  FileSource source{file};
  std::string place = text(path);
  try {
    requireArchive(file.read(0, kEndOfArchiveSize));
    Archive archive = open(source.buffer(), ZIP_RDONLY);
    NamedTensors tensors;
    for (const zip_stat_t &member : listMembers(archive.get(), file.size())) {
      StringRef name = member.name;
      name.consume_back(".npy");
      place = text("'", name, "' in ", path);
      Tensor tensor =
          readMember(archive.get(), member, [&](const Shape &shape) {
            return !isWanted || isWanted(name.str(), shape);
          });
      require(!tensor || tensors.emplace(name, tensor).second,
              ErrorKind::DamagedFile,
              "two arrays have that name; save it again");
    }
    place = text(path);
    file.requireUnchanged();
    return tensors;
  } catch (const Error &error) {
    failWithin(error, "cannot read ", place, ": ");
  }
}

void writeNpz(const std::filesystem::path &path, const NamedTensors &tensors) {
  // libzip writes nothing for an archive with no members.
  if (tensors.empty())
    return writeFile(path, [](llvm::raw_ostream &os) {
      (os << kEndOfArchive)
          .write_zeros(kEndOfArchiveSize - kEndOfArchive.size());
    });
  Buffer buffer(nullptr, zip_source_free);
  try {
    buffer = pack(tensors);
  } catch (const Error &error) {
    failWithin(error, "cannot write ", path, ": ");
  }
  writeFile(path, [&](llvm::raw_ostream &os) { drain(buffer, os); });
}

} // namespace statelift
