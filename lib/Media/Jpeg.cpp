// JPEG files, on libjpeg-turbo.

#include "Base/Memory.h"
#include "Media/Codecs.h"

#include <cstdio>

// These need <cstdio> ahead of them.
#include <jerror.h>
#include <jpeglib.h>

namespace statelift::media {
namespace {

/// Each scan of a progressive file visits the whole image, and takes only a few
/// bytes. Encoders write about ten.
constexpr int kMaxScans = 100;

std::string lastMessage(j_common_ptr codec) {
  char message[JMSG_LENGTH_MAX];
  codec->err->format_message(codec, message);
  return message;
}

/// A decoder that has read a file's header.
class Decoder : public jpeg_decompress_struct {
public:
  Decoder(StringRef file, bool recoversTruncated) : Decoder(recoversTruncated) {
    if (file.empty())
      failToDecode("JPEG", kEndsEarly);
    jpeg_mem_src(this, file.bytes_begin(), file.size());
    progress = &monitor;
    jpeg_read_header(this, TRUE);
  }
  Decoder(const Decoder &) = delete;
  ~Decoder() { jpeg_destroy_decompress(this); }

  bool hasRunOut = false;

private:
  /// Once this has returned, the destructor runs even if the header is bad.
  explicit Decoder(bool recoversTruncated)
      : jpeg_decompress_struct(), recoversTruncated(recoversTruncated) {
    err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr codec) {
      failToDecode("JPEG", lastMessage(codec));
    };
    errors.emit_message = onWarning;
    monitor.progress_monitor = [](j_common_ptr codec) {
      require(of(codec).input_scan_number <= kMaxScans,
              "the JPEG file has more scans than the limit of ", kMaxScans,
              "; save it again");
    };
    jpeg_create_decompress(this);
  }

  static Decoder &of(j_common_ptr codec) {
    return static_cast<Decoder &>(*reinterpret_cast<j_decompress_ptr>(codec));
  }

  /// The library carries on after a warning. Many files in use have one, so, as
  /// in TensorFlow, only the end of the data is an error.
  static void onWarning(j_common_ptr codec, int) {
    if (codec->err->msg_code != JWRN_JPEG_EOF || of(codec).recoversTruncated)
      return;
    of(codec).hasRunOut = true;
    failToDecode("JPEG", kEndsEarly);
  }

  bool recoversTruncated;
  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{};
};

/// Sets the decoder's options, and refuses an image that is too large.
void configure(Decoder &jpeg, int channels, const JpegDecoding &options) {
  bool hasInks = jpeg.out_color_space == JCS_CMYK;
  require(channels == 3 || (channels == 1 && !hasInks), "a ",
          hasInks ? "CMYK " : "", "JPEG file cannot be decoded to ", channels,
          " channels; ask for 3");
  if (!hasInks)
    jpeg.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg.scale_denom = options.ratio;
  jpeg.do_fancy_upsampling = options.interpolatesChroma;
  jpeg.dct_method = options.usesAccurateDct ? JDCT_ISLOW : JDCT_IFAST;
  jpeg_calc_output_dimensions(&jpeg);
  requireWithinLimit({jpeg.output_height, jpeg.output_width, channels});
  // The library then holds every coefficient, however little is asked for.
  if (jpeg_has_multiple_scans(&jpeg)) {
    Shape whole{jpeg.image_height, jpeg.image_width, jpeg.num_components};
    requireWithinLimit(whole);
    requireMemory(numElements(whole), sizeof(JCOEF), "a JPEG of shape ", whole);
  }
}

/// Adobe's programs store each ink inverted, and mark their files.
void inksToRgb(const uint8_t *inks, uint8_t *rgb, int64_t width,
               bool isInverted) {
  int flip = isInverted ? 0 : UINT8_MAX;
  for (int64_t x = 0; x < width; ++x, inks += 4, rgb += 3)
    for (int c = 0; c < 3; ++c)
      rgb[c] = (inks[c] ^ flip) * (inks[3] ^ flip) / UINT8_MAX;
}

/// An encoder that writes to a string.
class Encoder : public jpeg_compress_struct {
public:
  Encoder() : jpeg_compress_struct() {
    err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr codec) {
      fail("the image cannot be written as a JPEG: ", lastMessage(codec));
    };
    errors.emit_message = [](j_common_ptr, int) {};
    jpeg_create_compress(this);
    dest = &destination;
    destination.init_destination = [](j_compress_ptr codec) { grow(codec); };
    destination.empty_output_buffer = grow;
    destination.term_destination = [](j_compress_ptr codec) {
      std::string &file = static_cast<Encoder *>(codec)->file;
      file.resize(file.size() - codec->dest->free_in_buffer);
    };
  }
  Encoder(const Encoder &) = delete;
  ~Encoder() { jpeg_destroy_compress(this); }

  std::string file;

private:
  static boolean grow(j_compress_ptr codec) {
    std::string &file = static_cast<Encoder *>(codec)->file;
    size_t used = file.size();
    file.resize(std::max<size_t>(2 * used, 4096));
    codec->dest->next_output_byte = reinterpret_cast<JOCTET *>(&file[used]);
    codec->dest->free_in_buffer = file.size() - used;
    return TRUE;
  }

  jpeg_error_mgr errors{};
  jpeg_destination_mgr destination{};
};

void writeXmp(Encoder &jpeg, StringRef metadata) {
  std::string marker = text("http://ns.adobe.com/xap/1.0/", '\0', metadata);
  jpeg_write_marker(&jpeg, JPEG_APP0 + 1, StringRef(marker).bytes_begin(),
                    marker.size());
}

} // namespace

Shape jpegShape(std::string_view file) {
  Decoder jpeg(file, /*recoversTruncated=*/false);
  return {jpeg.image_height, jpeg.image_width, jpeg.num_components};
}

Tensor decodeJpeg(StringRef file, int channels, const JpegDecoding &options) {
  Decoder jpeg(file, options.recoversTruncated);
  if (channels == 0)
    channels = std::min(jpeg.num_components, 3);
  configure(jpeg, channels, options);
  auto window = options.window.value_or(
      std::array<int64_t, 4>{0, 0, jpeg.output_height, jpeg.output_width});
  auto [top, left, height, width] = window;
  require(top >= 0 && height > 0 && height <= jpeg.output_height - top &&
              left >= 0 && width > 0 && width <= jpeg.output_width - left,
          "the crop window ", window, " does not lie within an image of ",
          jpeg.output_height, " by ", jpeg.output_width, " pixels");
  Tensor image(DType::UInt8, {height, width, channels});
  jpeg_start_decompress(&jpeg);

  // The library widens a window to the left, to start at a block.
  JDIMENSION decodedLeft = left, decodedWidth = width;
  if (options.window) {
    jpeg_crop_scanline(&jpeg, &decodedLeft, &decodedWidth);
    jpeg_skip_scanlines(&jpeg, top);
  }
  bool hasInks = jpeg.out_color_space == JCS_CMYK;
  bool isDirect = !hasInks && decodedWidth == width;
  std::vector<uint8_t> line(decodedWidth * jpeg.output_components);
  const uint8_t *wanted = &line[(left - decodedLeft) * jpeg.output_components];
  std::span<uint8_t> rest = image.as<uint8_t>();
  int64_t row = 0;
  try {
    for (; row < height; ++row, rest = rest.subspan(width * channels)) {
      JSAMPROW target = isDirect ? rest.data() : line.data();
      if (jpeg_read_scanlines(&jpeg, &target, 1) != 1)
        failToDecode("JPEG", kEndsEarly);
      if (hasInks)
        inksToRgb(wanted, rest.data(), width, jpeg.saw_Adobe_marker);
      else if (!isDirect)
        std::copy_n(wanted, width * channels, rest.data());
    }
  } catch (const Error &) {
    if (!jpeg.hasRunOut || row < options.acceptableFraction * height)
      throw;
    llvm::fill(rest, 0);
  }
  return image;
}

std::string encodeJpeg(const Tensor &image, const JpegEncoding &options) {
  const Shape &shape = image.shape();
  require(shape.size() == 3 && image.size() > 0 &&
              (shape[2] == 1 || shape[2] == 3) &&
              std::max(shape[0], shape[1]) <= JPEG_MAX_DIMENSION,
          "the image has shape ", shape,
          ", but a JPEG needs a height and a width from 1 to ",
          JPEG_MAX_DIMENSION, ", and 1 or 3 channels");
  require(0 <= options.quality && options.quality <= 100, "the quality ",
          options.quality, " is not from 0 to 100");
  Encoder jpeg;
  jpeg.image_height = shape[0];
  jpeg.image_width = shape[1];
  jpeg.input_components = shape[2];
  jpeg.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, options.quality, /*force_baseline=*/TRUE);
  jpeg.optimize_coding = options.optimizesSize;
  jpeg.density_unit = options.isDensityPerInch ? 1 : 2;
  jpeg.X_density = options.xDensity;
  jpeg.Y_density = options.yDensity;
  if (options.isProgressive)
    jpeg_simple_progression(&jpeg);
  if (!options.downsamplesChroma)
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&jpeg, TRUE);
  if (!options.xmpMetadata.empty())
    writeXmp(jpeg, options.xmpMetadata);
  for (int64_t y = 0; y < shape[0]; ++y) {
    JSAMPROW row = &image.as<uint8_t>()[y * shape[1] * shape[2]];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  return std::move(jpeg.file);
}

} // namespace statelift::media
