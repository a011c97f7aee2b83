// PNG files, on libpng.

#include "Media/Codecs.h"
#include "llvm/ADT/ScopeExit.h"

#include <png.h>

namespace statelift::media {
namespace {

void ignoreWarning(png_structp, png_const_charp) {}

void readBytes(png_structp png, png_bytep to, size_t count) {
  StringRef &rest = *static_cast<StringRef *>(png_get_io_ptr(png));
  if (count > rest.size())
    failToDecode("PNG", kEndsEarly);
  std::memcpy(to, rest.data(), count);
  rest = rest.drop_front(count);
}

void writeBytes(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string *>(png_get_io_ptr(png))
      ->append(reinterpret_cast<char *>(bytes), count);
}

/// Lifts libpng's own limit on a side, since ours is on the whole image.
void allowAnySide(png_structp png) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
}

/// Compressed text says nothing of the pixels, and may unpack to gigabytes.
void skipText(png_structp png) {
  constexpr png_byte kNames[] = "iTXt\0tEXt\0zTXt";
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, kNames, 3);
}

bool hasTransparentColours(png_structp png, png_infop info) {
  return png_get_valid(png, info, PNG_INFO_tRNS) != 0;
}

int channelsOf(png_structp png, png_infop info) {
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE)
    return png_get_channels(png, info);
  return hasTransparentColours(png, info) ? 4 : 3;
}

/// Has libpng convert the file's pixels to this many channels of whole bytes.
void convertTo(png_structp png, png_infop info, int channels) {
  int type = png_get_color_type(png, info);
  // As in TensorFlow, an added alpha is not widened along with the pixels.
  int opaque = (1 << png_get_bit_depth(png, info)) - 1;
  png_set_expand(png);
  if (channels % 2 == 1)
    png_set_strip_alpha(png);
  else if (!(type & PNG_COLOR_MASK_ALPHA) && !hasTransparentColours(png, info))
    png_set_add_alpha(png, opaque, PNG_FILLER_AFTER);
  bool hasColour = type & PNG_COLOR_MASK_COLOR;
  // The weights of red and green are those of ITU-R BT.601.
  if (hasColour && channels < 3)
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (!hasColour && channels >= 3)
    png_set_gray_to_rgb(png);
}

png_bytep rowOf(const Tensor &image, int64_t row) {
  return reinterpret_cast<png_bytep>(image.data()) +
         row * (image.byteSize() / image.shape()[0]);
}

} // namespace

Tensor decodePng(StringRef file, int channels, bool wantsAllBits) {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp cause) { failToDecode("PNG", cause); },
      ignoreWarning);
  png_infop info = png_create_info_struct(png);
  llvm::scope_exit destroy(
      [&] { png_destroy_read_struct(&png, &info, nullptr); });
  require(info, ErrorKind::OutOfMemory, "there is no memory to decode a PNG");
  png_set_read_fn(png, &file, readBytes);
  allowAnySide(png);
  skipText(png);
  png_read_info(png, info);

  if (channels == 0)
    channels = channelsOf(png, info);
  Shape shape{png_get_image_height(png, info), png_get_image_width(png, info),
              channels};
  requireWithinLimit(shape);
  // Deflate packs at most this many bytes into one. The check comes before
  // libpng fills its rows, which may be as large as the image.
  constexpr uint64_t kGreatestRatio = 1032;
  if (png_get_rowbytes(png, info) * shape[0] > file.size() * kGreatestRatio)
    failToDecode("PNG", kEndsEarly);
  convertTo(png, info, channels);
  bool isWide = wantsAllBits && png_get_bit_depth(png, info) == 16;
  if (isWide)
    png_set_swap(png);
  else
    png_set_strip_16(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Tensor image(isWide ? DType::UInt16 : DType::UInt8, shape);
  if (png_get_rowbytes(png, info) * shape[0] != image.byteSize())
    failToDecode("PNG", "its pixels do not fit its header");
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t row = 0; row < shape[0]; ++row)
      png_read_row(png, rowOf(image, row), nullptr);
  png_read_end(png, nullptr);
  return image;
}

std::string encodePng(const Tensor &image, int compression) {
  constexpr int kTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                            PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const Shape &shape = image.shape();
  require(image.dtype() == DType::UInt8 || image.dtype() == DType::UInt16,
          "the image is ", image.dtype(), ", but must be uint8 or uint16");
  require(shape.size() == 3 && image.size() > 0 && shape[2] <= 4 &&
              std::max(shape[0], shape[1]) <= PNG_UINT_31_MAX,
          "the image has shape ", shape,
          ", but a PNG needs a height, a width, and 1 to 4 channels");
  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp cause) {
        fail("the image cannot be written as a PNG: ", cause);
      },
      ignoreWarning);
  png_infop info = png_create_info_struct(png);
  llvm::scope_exit destroy([&] { png_destroy_write_struct(&png, &info); });
  require(info, ErrorKind::OutOfMemory, "there is no memory to encode a PNG");
  std::string file;
  png_set_write_fn(png, &file, writeBytes, [](png_structp) {});
  allowAnySide(png);
  png_set_compression_level(png, compression);
  png_set_compression_mem_level(png, 9);
  png_set_IHDR(png, info, shape[1], shape[0], 8 * sizeOf(image.dtype()),
               kTypes[shape[2] - 1], PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  png_set_swap(png);
  for (int64_t row = 0; row < shape[0]; ++row)
    png_write_row(png, rowOf(image, row));
  png_write_end(png, nullptr);
  return file;
}

} // namespace statelift::media
