// The decoder of each image format, and what they share. Our callbacks throw
// Error through the C libraries, which keep their memory in objects that we
// then destroy.
#pragma once

#include "Media/Images.h"
#include "Text/Llvm.h"

namespace statelift::media {

// These give uint8. In all of them, 0 channels stands for the file's own.
Tensor decodeBmp(StringRef file, int channels);
Tensor decodeGif(StringRef file, int channels, bool keepsFrames);
Tensor decodeJpeg(StringRef file, int channels, const JpegDecoding &options);
/// Gives uint16 if `wantsAllBits` is set and the file has 16 bits.
Tensor decodePng(StringRef file, int channels, bool wantsAllBits);

/// Throws Error if an image of this shape is beyond kMaxImageValues.
void requireWithinLimit(const Shape &shape);

inline constexpr const char *kEndsEarly = "it ends too early";

[[noreturn]] inline void failToDecode(StringRef format, StringRef cause) {
  fail("the ", format, " file cannot be decoded: ", cause,
       "; check that it is whole, or save it again");
}

} // namespace statelift::media
