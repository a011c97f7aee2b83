#include "Serve/Protocol/Compression.h"

#include "Base/Memory.h"
#include "llvm/ADT/ScopeExit.h"

#include <array>
#define ZLIB_CONST
#include <zlib.h>

namespace statelift::serve {

std::string decompress(std::string_view packed,
                       llvm::function_ref<void(uint64_t)> admit) {
  constexpr int kEitherFormat = 32 + MAX_WBITS;
  require(packed.size() <= UINT32_MAX, "send a body so large uncompressed");
  z_stream stream{.next_in = reinterpret_cast<const Bytef *>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, kEitherFormat) != Z_OK)
    failForMemory();
  llvm::scope_exit release([&] { inflateEnd(&stream); });

  std::string bytes;
  int status = Z_OK;
  while (status == Z_OK) {
    std::array<char, 1 << 16> piece;
    stream.next_out = reinterpret_cast<Bytef *>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.append(piece.data(), piece.size() - stream.avail_out);
    admit(bytes.size());
    // A gzip file may be several members, one after another.
    if (status == Z_STREAM_END && stream.avail_in > 0)
      status = inflateReset(&stream);
  }
  require(status == Z_STREAM_END,
          "the compressed request is damaged or cut short");
  return bytes;
}

} // namespace statelift::serve
