// Takes steady noise out of a WAV file of 16-bit samples, block by block, with
// the C library of examples/stream/denoiser:
//
//   denoise < noisy.wav > clean.wav
//
// Each channel has a handle, which carries its state from block to block.

#include "denoiser.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kBlock = 256, kMaxChannels = 32, kPcm = 1, kExtensible = 0xFFFE };

static const float kFullScale = 32768;

static void fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static uint32_t littleEndian(const unsigned char *bytes, int count) {
  uint32_t number = 0;
  while (count-- > 0)
    number = number << 8 | bytes[count];
  return number;
}

// Copies the input's next bytes to the output, and leaves them in `bytes` too.
static void copyHeader(unsigned char *bytes, size_t count) {
  if (fread(bytes, 1, count, stdin) != count)
    fail("the input ends before its samples; it must be a WAV file");
  fwrite(bytes, 1, count, stdout);
}

// Copies all that comes before the samples, and returns their size in bytes.
static uint32_t copyUpToSamples(int *channels) {
  unsigned char chunk[12], format[26] = {0}, other;
  copyHeader(chunk, 12);
  if (memcmp(chunk, "RIFF", 4) != 0 || memcmp(chunk + 8, "WAVE", 4) != 0)
    fail("the input is not a WAV file");
  for (copyHeader(chunk, 8); memcmp(chunk, "data", 4) != 0;
       copyHeader(chunk, 8)) {
    bool isFormat = memcmp(chunk, "fmt ", 4) == 0;
    // A chunk of an odd size is padded.
    uint64_t size = ((uint64_t)littleEndian(chunk + 4, 4) + 1) / 2 * 2;
    for (uint64_t at = 0; at < size; ++at)
      copyHeader(isFormat && at < sizeof format ? format + at : &other, 1);
  }
  uint32_t encoding = littleEndian(format, 2);
  if (encoding == kExtensible)
    encoding = littleEndian(format + 24, 2);
  if (encoding != kPcm || littleEndian(format + 14, 2) != 16)
    fail("the samples must be 16-bit integers");
  *channels = (int)littleEndian(format + 2, 2);
  if (*channels < 1 || *channels > kMaxChannels)
    fail("the file must have 1 to 32 channels");
  return littleEndian(chunk + 4, 4);
}

// Replaces one channel's samples, which lie `stride` apart. This could be an
// audio callback: the call allocates nothing and takes no lock.
static void denoiseBlock(denoiser *handle, int16_t *samples, int stride) {
  float block[kBlock];
  for (int index = 0; index < kBlock; ++index)
    block[index] = samples[index * stride] / kFullScale;
  if (denoiser_serving_default(handle, block, block) != 0)
    fail(denoiser_error(handle));
  for (int index = 0; index < kBlock; ++index)
    samples[index * stride] = (int16_t)lrintf(
        fminf(fmaxf(block[index] * kFullScale, -kFullScale), kFullScale - 1));
}

int main(int argc, char **argv) {
  if (argc != 1) {
    fprintf(stderr, "usage: %s < INPUT.wav > OUTPUT.wav\n", argv[0]);
    return 2;
  }
  int channels = 0;
  size_t left = copyUpToSamples(&channels);
  denoiser *handles[kMaxChannels];
  for (int channel = 0; channel < channels; ++channel)
    if (!(handles[channel] = denoiser_create()))
      fail(denoiser_error(NULL));

  // The model answers one block late, so a block of silence follows the last.
  int16_t samples[kBlock * kMaxChannels];
  size_t blockBytes = sizeof samples / kMaxChannels * channels, owed = 0;
  do {
    memset(samples, 0, blockBytes);
    size_t got =
        fread(samples, 1, left < blockBytes ? left : blockBytes, stdin);
    left -= got;
    for (int channel = 0; channel < channels; ++channel)
      denoiseBlock(handles[channel], samples + channel, channels);
    fwrite(samples, 1, owed, stdout);
    owed = got;
  } while (owed != 0);

  // Tags may follow the samples.
  for (int byte; (byte = getchar()) != EOF;)
    putchar(byte);
  for (int channel = 0; channel < channels; ++channel)
    denoiser_destroy(handles[channel]);
  if (ferror(stdin))
    fail("cannot read the input");
  if (fflush(stdout) != 0 || ferror(stdout))
    fail("cannot write the output");
  return 0;
}
