// An uncompressed BMP file is a header and rows of bytes, and needs no library.

#include "Media/Codecs.h"
#include "llvm/Support/Endian.h"

namespace statelift::media {
namespace {

using namespace llvm::support;

struct Header {
  char signature[2];
  ulittle32_t fileSize, reserved, pixelsOffset, infoSize;
  /// The last row comes first, unless the height is negative.
  little32_t width, height;
  ulittle16_t planes, bitsPerPixel;
  ulittle32_t compression;
};

constexpr uint32_t kUncompressed = 0, kBitFields = 3;

/// The file has blue first. As in TensorFlow, a pixel of one byte is a level of
/// grey, whatever the palette says.
template <int Stored, int Wanted>
void convertRow(const uint8_t *from, uint8_t *to, int64_t width) {
  for (int64_t x = 0; x < width; ++x, from += Stored, to += Wanted) {
    for (int c = 0; c < std::min(Wanted, 3); ++c)
      to[c] = from[Stored == 1 ? 0 : 2 - c];
    if constexpr (Wanted == 4)
      to[3] = Stored == 4 ? from[3] : UINT8_MAX;
  }
}

template <int Stored>
auto *rowConverter(int wanted) {
  return wanted == 1   ? convertRow<Stored, 1>
         : wanted == 3 ? convertRow<Stored, 3>
                       : convertRow<Stored, 4>;
}

} // namespace

Tensor decodeBmp(StringRef file, int channels) {
  require(channels != 1, "a BMP file decodes to 3 or 4 channels, and not to ",
          "1; use tf.image.rgb_to_grayscale after it");
  if (file.size() < sizeof(Header))
    failToDecode("BMP", kEndsEarly);
  const auto &header = *reinterpret_cast<const Header *>(file.data());
  int bits = header.bitsPerPixel;
  require(llvm::is_contained({8, 24, 32}, bits) &&
              llvm::is_contained({kUncompressed, kBitFields},
                                 header.compression.value()),
          "the BMP file is compressed, or does not have 8, 24 or 32 bits to a "
          "pixel; convert it to PNG");
  int64_t width = header.width;
  int64_t height = std::abs(int64_t{header.height});
  if (width <= 0 || height == 0)
    failToDecode("BMP", "it has no pixels");
  if (channels == 0)
    channels = bits / 8;
  Shape shape{height, width, channels};
  requireWithinLimit(shape);
  int64_t rowBytes = llvm::alignTo(width * bits / 8, 4);
  StringRef rows = file.substr(header.pixelsOffset);
  if (std::ssize(rows) < height * rowBytes)
    failToDecode("BMP", kEndsEarly);

  auto *convert = bits == 8    ? rowConverter<1>(channels)
                  : bits == 24 ? rowConverter<3>(channels)
                               : rowConverter<4>(channels);
  Tensor image(DType::UInt8, shape);
  for (int64_t y = 0; y < height; ++y)
    convert(rows.bytes_begin() +
                (header.height < 0 ? y : height - 1 - y) * rowBytes,
            &image.as<uint8_t>()[y * width * channels], width);
  return image;
}

} // namespace statelift::media
