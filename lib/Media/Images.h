// Image files, to and from tensors of shape [height, width, channels]. A file
// may come from anyone. Every function throws Error.
#pragma once

#include "statelift/Tensor.h"

#include <array>

namespace statelift::media {

/// The most values that an image may decode to, over all frames and channels.
/// A few bytes of header can declare any size.
inline constexpr int64_t kMaxImageValues = int64_t{1} << 29;

enum class ImageFormat : uint8_t { Bmp, Gif, Jpeg, Png };

/// Tells a file's format from its first bytes.
ImageFormat formatOf(std::string_view file);

struct JpegDecoding {
  /// The image shrinks by this factor, which is 1, 2, 4 or 8.
  int ratio = 1;
  bool interpolatesChroma = true;
  bool usesAccurateDct = false;
  /// Whether a file that is cut short is read as if it ended properly there.
  bool recoversTruncated = false;
  /// Otherwise, the share of the rows that such a file must hold. The others
  /// are black.
  double acceptableFraction = 1;
  /// The top, left, height and width of the part to decode, after shrinking.
  std::optional<std::array<int64_t, 4>> window;
};

struct ImageDecoding {
  /// 1, 3 or 4, or 0 for as many as the file has.
  int channels = 0;
  /// UInt8, UInt16, or Float32 for values from 0 to 1.
  DType dtype = DType::UInt8;
  /// Whether a GIF gives all its frames, along an extra first axis.
  bool keepsFrames = true;
  JpegDecoding jpeg;
};

/// Decodes a file of any of the formats.
Tensor decodeImage(std::string_view file, const ImageDecoding &options);

/// Returns the height, width and channels that a JPEG file declares.
Shape jpegShape(std::string_view file);

struct JpegEncoding {
  int64_t quality = 95;
  bool isProgressive = false;
  bool optimizesSize = false;
  bool downsamplesChroma = true;
  bool isDensityPerInch = true;
  uint16_t xDensity = 300, yDensity = 300;
  std::string xmpMetadata;
};

std::string encodeJpeg(const Tensor &image, const JpegEncoding &options);
/// `compression` is zlib's level, or -1 for its default.
std::string encodePng(const Tensor &image, int compression);

} // namespace statelift::media
