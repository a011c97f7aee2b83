// The ops that decode and encode the bytes of image and sound files.

#include "Exec/Threads.h"
#include "Host/Kernels/Families.h"
#include "Media/Images.h"
#include "Media/Wav.h"

namespace statelift::host {
namespace {

using namespace media;

Tensor stringScalar(std::string value) {
  Tensor tensor(DType::String, {});
  tensor.strings().front() = std::move(value);
  return tensor;
}

ImageDecoding decodingOf(Setup &s) {
  int64_t channels = s.intAttr("channels");
  require(llvm::is_contained({0, 1, 3, 4}, channels), "it asks for ", channels,
          " channels, but can give 1, 3 or 4, or with 0 those of the file");
  DType dtype = s.resultDType();
  require(
      llvm::is_contained({DType::UInt8, DType::UInt16, DType::Float32}, dtype),
      "its result must be uint8, uint16 or float32");
  return {.channels = static_cast<int>(channels), .dtype = dtype};
}

ImageDecoding jpegDecodingOf(Setup &s) {
  int64_t ratio = s.intAttr("ratio");
  require(llvm::is_contained({1, 2, 4, 8}, ratio), "its ratio ", ratio,
          " is not 1, 2, 4 or 8");
  ImageDecoding options = decodingOf(s);
  options.jpeg = {
      .ratio = static_cast<int>(ratio),
      .interpolatesChroma = s.flag("fancy_upscaling"),
      .usesAccurateDct =
          s.choice("dct_method", {"", "INTEGER_FAST", "INTEGER_ACCURATE"}) == 2,
      .recoversTruncated = s.flag("try_recover_truncated"),
      .acceptableFraction = s.floatAttr("acceptable_fraction")};
  return options;
}

/// An op that is named for one format takes the others too, as in TensorFlow.
HostKernel decodeStill(const ImageDecoding &options) {
  return [=](KernelCall &c) -> Data {
    Tensor image = decodeImage(c.string(0), options);
    const Shape &shape = image.shape();
    if (shape.size() == 3)
      return {image};
    require(shape[0] == 1, "the GIF file has ", shape[0],
            " frames; use tf.io.decode_image or tf.io.decode_gif");
    return {reshaped(image, ArrayRef(shape).drop_front())};
  };
}

Data decodeFrames(KernelCall &c) {
  Tensor image = decodeImage(c.string(0), {.channels = 3});
  Shape shape = image.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return {reshaped(image, shape)};
}

HostKernel decodeAny(Setup &s) {
  ImageDecoding options = decodingOf(s);
  options.keepsFrames = s.flag("expand_animations");
  return [=](KernelCall &c) { return Data{decodeImage(c.string(0), options)}; };
}

HostKernel decodeAndCrop(Setup &s) {
  return [whole = jpegDecodingOf(s)](KernelCall &c) -> Data {
    require(formatOf(c.string(0)) == ImageFormat::Jpeg,
            "the image is not a JPEG file; decode it whole, and then crop it");
    requireShape("its crop window", c[1].shape(), {4});
    ImageDecoding options = whole;
    llvm::copy(c.integers(1), options.jpeg.window.emplace().begin());
    return {decodeImage(c.string(0), options)};
  };
}

HostKernel toJpeg(Setup &s) {
  constexpr int64_t kChannelsOfFormat[] = {0, 1, 3};
  int64_t channels =
      kChannelsOfFormat[s.choice("format", {"", "grayscale", "rgb"})];
  JpegEncoding options{
      .quality = s.intAttr("quality"),
      .isProgressive = s.flag("progressive"),
      .optimizesSize = s.flag("optimize_size"),
      .downsamplesChroma = s.flag("chroma_downsampling"),
      .isDensityPerInch = s.choice("density_unit", {"in", "cm"}) == 0,
      .xDensity = static_cast<uint16_t>(s.intAttr("x_density")),
      .yDensity = static_cast<uint16_t>(s.intAttr("y_density")),
      .xmpMetadata = s.stringAttr("xmp_metadata").str()};
  return [=](KernelCall &c) -> Data {
    c.requireRanks({3});
    require(channels == 0 || c[0].shape()[2] == channels, "its format needs ",
            channels, " channels, but the image has shape ", c[0].shape());
    return {stringScalar(encodeJpeg(c[0], options))};
  };
}

HostKernel toPngs(Setup &s) {
  int64_t level = s.intAttr("compression");
  require(-1 <= level && level <= 9, "its compression ", level,
          " is not from -1 to 9");
  return [=](KernelCall &c) -> Data {
    c.requireRanks({{3, SIZE_MAX}});
    const Tensor &images = c[0];
    ArrayRef<int64_t> shape = images.shape();
    Tensor files(DType::String, shape.drop_back(3));
    exec::parallelFor(files.size(), c.threads, [&](int64_t i) {
      Tensor image(images.dtype(), shape.take_back(3),
                   images.data() + i * (images.byteSize() / files.size()));
      files.strings()[i] = encodePng(image, level);
    });
    return {files};
  };
}

HostKernel fromWav(Setup &s) {
  int64_t frames = s.intAttr("desired_samples");
  int64_t channels = s.intAttr("desired_channels");
  require(frames >= -1 && channels >= -1,
          "its desired samples and channels must be at least -1");
  return [=](KernelCall &c) -> Data {
    Sound sound = decodeWav(c.string(0), frames, channels);
    return {sound.samples, integerTensor(DType::Int32, {}, sound.rate)};
  };
}

} // namespace

void addMediaKernels(KernelTable &ops) {
  ops.add("DecodeImage", decodeAny);
  ops.add("DecodeBmp DecodePng",
          [](Setup &s) { return decodeStill(decodingOf(s)); });
  ops.add("DecodeJpeg",
          [](Setup &s) { return decodeStill(jpegDecodingOf(s)); });
  ops.addPlain("DecodeGif", decodeFrames);
  ops.add("DecodeAndCropJpeg", decodeAndCrop);
  ops.add("ExtractJpegShape", [](Setup &s) -> HostKernel {
    return [dtype = s.resultDType()](KernelCall &c) {
      return Data{integerVector(jpegShape(c.string(0)), dtype)};
    };
  });
  ops.add("EncodeJpeg", toJpeg);
  ops.addPlain("EncodeJpegVariableQuality", [](KernelCall &c) {
    c.requireRanks({0}, 1);
    return Data{stringScalar(encodeJpeg(c[0], {.quality = c.integer(1)}))};
  });
  ops.add("EncodePng", toPngs);
  ops.add("DecodeWav", fromWav);
  ops.addPlain("EncodeWav", [](KernelCall &c) {
    c.requireRanks({0}, 1);
    return Data{stringScalar(encodeWav({c[0], c.integer(1)}))};
  });
}

} // namespace statelift::host
