#include "Media/Codecs.h"

#include <cstdio>

/// The codecs' archives have this in place of `stderr`, as cmake/Codecs.cmake
/// explains. Only their default handlers use it, and we replace those.
FILE *stateliftCodecLog = stderr;

namespace statelift::media {
namespace {

template <typename From, typename To>
Tensor scaled(const Tensor &image, To factor) {
  Tensor result(kDTypeOf<To>, image.shape());
  llvm::transform(image.as<From>(), result.as<To>().begin(),
                  [=](From value) -> To { return value * factor; });
  return result;
}

/// TensorFlow widens a PNG to the whole range of 16 bits, and takes floats from
/// those. It widens the other formats by a shift.
Tensor inDType(const Tensor &image, DType dtype, ImageFormat format) {
  if (image.dtype() == dtype)
    return image;
  if (image.dtype() == DType::UInt16)
    return scaled<uint16_t>(image, 1.0f / UINT16_MAX);
  if (format == ImageFormat::Png)
    return inDType(scaled<uint8_t>(image, uint16_t{257}), dtype, format);
  return dtype == DType::UInt16 ? scaled<uint8_t>(image, uint16_t{256})
                                : scaled<uint8_t>(image, 1.0f / UINT8_MAX);
}

} // namespace

void requireWithinLimit(const Shape &shape) {
  uint64_t count = 1;
  for (uint64_t size : shape)
    count = llvm::SaturatingMultiply(count, size);
  require(count <= kMaxImageValues, "the image has the shape ", shape,
          ", which is beyond the limit of ", kMaxImageValues,
          " values; scale it down first");
}

ImageFormat formatOf(std::string_view file) {
  constexpr std::pair<std::string_view, ImageFormat> kSignatures[] = {
      {"BM", ImageFormat::Bmp},
      {"GIF8", ImageFormat::Gif},
      {"\xff\xd8\xff", ImageFormat::Jpeg},
      {"\x89PNG\r\n\x1a\n", ImageFormat::Png}};
  for (auto [signature, format] : kSignatures)
    if (file.starts_with(signature))
      return format;
  require(StringRef(file).substr(8, 4) != "WEBP", ErrorKind::Unsupported,
          "the image is a WebP file; convert it to JPEG or PNG");
  fail("its input of ", file.size(),
       " bytes is not a JPEG, PNG, GIF or BMP file; pass the bytes of one, and "
       "not its name or its base64");
}

Tensor decodeImage(std::string_view file, const ImageDecoding &options) {
  int channels = options.channels;
  ImageFormat format = formatOf(file);
  Tensor image;
  switch (format) {
  case ImageFormat::Bmp:
    image = decodeBmp(file, channels);
    break;
  case ImageFormat::Gif:
    image = decodeGif(file, channels, options.keepsFrames);
    break;
  case ImageFormat::Jpeg:
    image = decodeJpeg(file, channels, options.jpeg);
    break;
  case ImageFormat::Png:
    image = decodePng(file, channels, options.dtype != DType::UInt8);
    break;
  }
  return inDType(image, options.dtype, format);
}

} // namespace statelift::media
