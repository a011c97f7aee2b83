// Streams audio through a model, a frame at a time. The model's variables carry
// its state from each frame to the next. Audio is raw 16-bit mono PCM:
//
//   stream denoiser < noisy.pcm > clean.pcm

#include <statelift/statelift.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>

namespace {

constexpr float kFullScale = 32768;

float fromPcm(int16_t sample) { return sample / kFullScale; }

int16_t toPcm(float sample) {
  return std::lrint(
      std::clamp(sample * kFullScale, -kFullScale, kFullScale - 1));
}

int64_t frameSizeOf(const statelift::Signature &signature) {
  const auto &inputs = signature.inputs(), &outputs = signature.outputs();
  if (inputs.size() != 1 || outputs.size() != 1 || !inputs[0].shape ||
      inputs[0].shape->size() != 1 || inputs[0].shape->front() < 1)
    throw statelift::Error(
        "the model must take one frame of a fixed size, and give one");
  return inputs[0].shape->front();
}

void stream(statelift::Signature &signature) {
  int64_t size = frameSizeOf(signature);
  std::vector<int16_t> pcm(size);
  std::vector<float> frame(size);
  // The input refers to `frame`, so that no call has to copy it.
  auto input = statelift::Tensor::view<float>(frame, {size});
  statelift::Tensor output;

  while (size_t count = std::fread(pcm.data(), sizeof pcm[0], size, stdin)) {
    // The last frame may be short.
    std::fill(pcm.begin() + count, pcm.end(), 0);
    std::ranges::transform(pcm, frame.begin(), fromPcm);

    signature.call({&input, 1}, {&output, 1});

    if (output.size() != size)
      throw statelift::Error("the model gave a frame of another size");
    std::ranges::transform(output.as<float>(), pcm.begin(), toPcm);
    if (std::fwrite(pcm.data(), sizeof pcm[0], count, stdout) != count ||
        std::fflush(stdout) != 0)
      throw statelift::Error("cannot write the output");
  }
  if (std::ferror(stdin))
    throw statelift::Error("cannot read the input");
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::cerr << "usage: stream MODEL < INPUT.pcm > OUTPUT.pcm\n";
    return 2;
  }
  try {
    statelift::Model model(argv[1]);
    stream(model.defaultSignature());
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}
