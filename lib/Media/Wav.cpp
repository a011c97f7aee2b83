#include "Media/Wav.h"

#include "Media/Codecs.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

namespace statelift::media {
namespace {

using namespace llvm::support;

constexpr float kFullScale = 1 << 15;
constexpr uint16_t kPcm = 1;
/// The true encoding of such a file comes later in its format chunk.
constexpr uint16_t kExtensible = 0xfffe;
constexpr size_t kTrueEncodingOffset = 24;

/// The start of the chunk named "fmt ".
struct Format {
  ulittle16_t encoding, channels;
  ulittle32_t rate, bytesPerSecond;
  ulittle16_t bytesPerFrame, bitsPerSample;
};

/// Returns the contents of the first chunk of this name.
StringRef findChunk(StringRef chunks, StringRef name) {
  while (chunks.size() >= 8) {
    uint64_t size = endian::read32le(chunks.data() + 4);
    if (size > chunks.size() - 8)
      failToDecode("WAV", kEndsEarly);
    if (chunks.starts_with(name))
      return chunks.substr(8, size);
    chunks = chunks.substr(8 + size);
    // A chunk of odd size should be followed by a zero, which some writers
    // omit.
    if (size % 2 == 1 && !chunks.empty() && !llvm::isAlnum(chunks.front()))
      chunks = chunks.drop_front();
  }
  failToDecode("WAV", text("it has no '", name, "' chunk"));
}

const Format &formatIn(StringRef chunk) {
  if (chunk.size() < sizeof(Format))
    failToDecode("WAV", "its format is cut short");
  const auto &format = *reinterpret_cast<const Format *>(chunk.data());
  uint16_t encoding = format.encoding;
  if (encoding == kExtensible && chunk.size() >= kTrueEncodingOffset + 2)
    encoding = endian::read16le(chunk.data() + kTrueEncodingOffset);
  require(encoding == kPcm && format.bitsPerSample == 16, "the WAV file has ",
          format.bitsPerSample.value(), "-bit samples",
          encoding == kPcm ? "" : " that are not PCM",
          "; convert it to 16-bit PCM");
  if (format.channels == 0 || format.bytesPerFrame != 2 * format.channels ||
      format.rate > INT32_MAX)
    failToDecode("WAV", "its format is inconsistent");
  return format;
}

std::string chunkHeader(StringRef name, uint32_t size) {
  std::string header = text(name, "size");
  endian::write32le(&header[4], size);
  return header;
}

/// Rounds halves away from zero, and takes NaN for silence.
int16_t toSample(float value) {
  float scaled = value == value ? value * kFullScale : 0;
  double bounded = std::clamp<float>(scaled, INT16_MIN, INT16_MAX);
  return static_cast<int16_t>(bounded + std::copysign(0.5, bounded));
}

} // namespace

Sound decodeWav(std::string_view file, int64_t frames, int64_t channels) {
  require(file.starts_with("RIFF") && StringRef(file).substr(8, 4) == "WAVE",
          "its input of ", file.size(),
          " bytes is not a WAV file; pass the bytes of one");
  StringRef chunks = file.substr(12);
  const Format &format = formatIn(findChunk(chunks, "fmt "));
  StringRef data = findChunk(chunks, "data");
  int64_t storedChannels = format.channels;
  int64_t storedFrames = data.size() / format.bytesPerFrame;
  frames = frames == -1 ? storedFrames : frames;
  channels = channels == -1 ? storedChannels : channels;

  Tensor samples(DType::Float32, {frames, channels});
  std::span<float> values = samples.as<float>();
  const auto *stored = reinterpret_cast<const little16_t *>(data.data());
  int64_t kept = std::min(frames, storedFrames);
  if (channels == storedChannels) {
    for (int64_t i = 0; i < kept * channels; ++i)
      values[i] = stored[i] / kFullScale;
  } else {
    for (int64_t c = 0; c < channels && kept > 0; ++c)
      for (int64_t i = 0; i < kept; ++i)
        values[i * channels + c] =
            stored[i * storedChannels + std::min(c, storedChannels - 1)] /
            kFullScale;
  }
  llvm::fill(values.subspan(kept * channels), 0);
  return {samples, format.rate};
}

std::string encodeWav(const Sound &sound) {
  constexpr int64_t kHeaderBytes = 44;
  const Shape &shape = sound.samples.shape();
  require(shape.size() == 2 && 0 < shape[1] && shape[1] <= INT16_MAX,
          "the audio has shape ", shape,
          ", but a WAV needs frames, and 1 to 32767 channels");
  require(sound.rate > 0, "the sample rate ", sound.rate, " is not positive");
  int64_t dataBytes = 2 * sound.samples.size();
  require(kHeaderBytes + dataBytes <= UINT32_MAX, "audio of shape ", shape,
          " does not fit the 4 GiB of a WAV file; split it");
  Format format;
  format.encoding = kPcm;
  format.channels = shape[1];
  format.rate = sound.rate;
  format.bytesPerSecond = 2 * shape[1] * sound.rate;
  format.bytesPerFrame = 2 * shape[1];
  format.bitsPerSample = 16;
  std::string file =
      text(chunkHeader("RIFF", kHeaderBytes - 8 + dataBytes), "WAVE",
           chunkHeader("fmt ", sizeof(format)),
           StringRef(reinterpret_cast<char *>(&format), sizeof(format)),
           chunkHeader("data", dataBytes));
  file.resize(kHeaderBytes + dataBytes);
  llvm::transform(sound.samples.as<float>(),
                  reinterpret_cast<little16_t *>(&file[kHeaderBytes]),
                  toSample);
  return file;
}

} // namespace statelift::media
