// GIF files, on giflib. One pass measures the frames without unpacking them,
// so that nothing is allocated for a file that is beyond the limit.

#include "Media/Codecs.h"

#include <gif_lib.h>

namespace statelift::media {
namespace {

constexpr int64_t kChannels = 3;

/// Reads a file's frames in order.
class Frames {
public:
  explicit Frames(StringRef file) : rest(file) {
    int error = 0;
    gif = DGifOpen(this, read, &error);
    if (!gif)
      failWith(error);
  }
  Frames(const Frames &) = delete;
  ~Frames() { DGifCloseFile(gif, nullptr); }

  /// Moves to the next frame, which must then be skipped or drawn. Returns
  /// false at the end, which some writers do not mark.
  bool next() {
    control.TransparentColor = NO_TRANSPARENT_COLOR;
    while (!rest.empty()) {
      GifRecordType type = UNDEFINED_RECORD_TYPE;
      check(DGifGetRecordType(gif, &type));
      if (type == TERMINATE_RECORD_TYPE)
        break;
      if (type == IMAGE_DESC_RECORD_TYPE) {
        check(DGifGetImageHeader(gif));
        if (place().Width <= 0 || place().Height <= 0)
          failToDecode("GIF", "a frame has no pixels");
        return true;
      }
      readExtension();
    }
    return false;
  }

  const GifImageDesc &place() const { return gif->Image; }

  void skip() {
    GifByteType *block = nullptr;
    do
      check(DGifGetCodeNext(gif, &block));
    while (block);
  }

  /// Paints the frame over a canvas, and drops what falls outside it.
  void draw(uint8_t *canvas, int64_t height, int64_t width) {
    std::vector<GifPixelType> indices(place().Width);
    int64_t visible = std::min<int64_t>(place().Width, width - place().Left);
    auto drawRows = [&](int first, int step) {
      for (int row = first; row < place().Height; row += step) {
        check(DGifGetLine(gif, indices.data(), place().Width));
        if (int64_t y = place().Top + row; y < height && visible > 0)
          paint(ArrayRef(indices).take_front(visible),
                canvas + (y * width + place().Left) * kChannels);
      }
    };
    if (!place().Interlace)
      return drawRows(0, 1);
    for (auto [first, step] : {std::pair(0, 8), {4, 8}, {2, 4}, {1, 2}})
      drawRows(first, step);
  }

private:
  static int read(GifFileType *gif, GifByteType *to, int count) {
    StringRef &rest = static_cast<Frames *>(gif->UserData)->rest;
    StringRef bytes = rest.take_front(count);
    rest = rest.drop_front(bytes.size());
    return llvm::copy(bytes, to) - to;
  }

  [[noreturn]] void failWith(int error) const {
    const char *cause = rest.empty() ? kEndsEarly : GifErrorString(error);
    failToDecode("GIF", cause ? cause : "it is malformed");
  }

  void check(int status) const {
    if (status != GIF_OK)
      failWith(gif->Error);
  }

  void readExtension() {
    int code = 0;
    GifByteType *block = nullptr;
    check(DGifGetExtension(gif, &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block)
      DGifExtensionToGCB(block[0], block + 1, &control);
    while (block)
      check(DGifGetExtensionNext(gif, &block));
  }

  void paint(ArrayRef<GifPixelType> indices, uint8_t *pixel) const {
    const ColorMapObject *palette =
        place().ColorMap ? place().ColorMap : gif->SColorMap;
    if (!palette)
      failToDecode("GIF", "a frame has no palette");
    ArrayRef colours(palette->Colors, palette->ColorCount);
    int transparent = control.TransparentColor;
    for (GifPixelType index : indices) {
      if (index != transparent) {
        if (index >= colours.size())
          failToDecode("GIF", "a pixel's colour is not in the palette");
        std::memcpy(pixel, &colours[index], kChannels);
      }
      pixel += kChannels;
    }
  }

  StringRef rest;
  GifFileType *gif;
  GraphicsControlBlock control{};
};

} // namespace

// As in TensorFlow, the canvas is as large as the largest frames, whatever the
// file declares. It starts black, and each frame stays under the next.
Tensor decodeGif(StringRef file, int channels, bool keepsFrames) {
  require(channels == 0 || channels == kChannels,
          "a GIF file decodes to 3 channels, and not to ", channels,
          "; convert it to PNG");
  int64_t count = 0, height = 0, width = 0;
  for (Frames frames(file); frames.next(); frames.skip()) {
    count = keepsFrames ? count + 1 : 1;
    height = std::max<int64_t>(height, frames.place().Height);
    width = std::max<int64_t>(width, frames.place().Width);
  }
  if (count == 0)
    failToDecode("GIF", "it has no frames");
  Shape shape{height, width, kChannels};
  if (keepsFrames)
    shape.insert(shape.begin(), count);
  requireWithinLimit(shape);

  Tensor images(DType::UInt8, shape);
  int64_t size = height * width * kChannels;
  Frames frames(file);
  for (int64_t i = 0; i < count; ++i) {
    uint8_t *canvas = &images.as<uint8_t>()[i * size];
    if (i == 0)
      std::fill_n(canvas, size, 0);
    else
      std::copy_n(canvas - size, size, canvas);
    if (!frames.next())
      failToDecode("GIF", kEndsEarly);
    frames.draw(canvas, height, width);
  }
  return images;
}

} // namespace statelift::media
