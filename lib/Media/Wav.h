// WAV files of 16-bit PCM, to and from float32 tensors of shape
// [frames, channels] with values from -1 to 1. Both functions throw Error.
#pragma once

#include "statelift/Tensor.h"

namespace statelift::media {

struct Sound {
  Tensor samples;
  int64_t rate;
};

/// Cuts the sound to the given sizes, or else extends it with silence and with
/// copies of its last channel. A size of -1 stands for the file's own.
Sound decodeWav(std::string_view file, int64_t frames, int64_t channels);
std::string encodeWav(const Sound &sound);

} // namespace statelift::media
