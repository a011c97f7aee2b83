#include "Serve/Loading.h"

#include "Base/Cancellation.h"
#include "Base/Memory.h"
#include "Serve/Deadline.h"
#include "Serve/Protocol/Methods.h"
#include "Text/Llvm.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBuffer.h"

namespace fs = std::filesystem;

namespace statelift::serve {
namespace {

// A first call also compiles, and reads weights and vocabularies. So a short
// --timeout must not bound it, or no request might ever get that far.
/// A model may loop for ever on inputs that were made up.
constexpr std::chrono::seconds kMaxMadeUpTime{10};
constexpr double kLeastRecordedSeconds = 60;

bool isFaultOfFiles(const Error &error) {
  return error.kind() == ErrorKind::DamagedFile ||
         error.kind() == ErrorKind::OutOfMemory;
}

/// Reads each variable against its checksum, and returns their bytes. It opens
/// a model of its own, so that weights which no signature reads are not kept.
uint64_t checkVariables(const fs::path &path, const LoadOptions &options) {
  Model model(path, options);
  uint64_t bytes = 0;
  for (const std::string &key : model.variableKeys()) {
    try {
      bytes += model.variable(key).byteSize();
    } catch (const Error &error) {
      if (isFaultOfFiles(error))
        throw;
    }
  }
  return bytes;
}

std::vector<Tensor> zerosFor(const Signature &signature, int64_t openSize) {
  std::vector<Tensor> inputs;
  for (const TensorSpec &input : signature.inputs()) {
    Shape shape = input.shape.value_or(Shape());
    llvm::replace(shape, kOpenSize, openSize);
    Tensor &zeros = inputs.emplace_back(input.dtype, shape);
    if (input.dtype != DType::String)
      std::fill_n(zeros.data(), zeros.byteSize(), std::byte{0});
  }
  return inputs;
}

/// Calls each signature on a fork. The first call reads its vocabularies and
/// compiles for a batch of one. The second compiles for all other sizes, and
/// packs the weights. A signature may refuse zeros, so only damaged files are
/// an error, and a model of which nothing can run.
void warmUpWithZeros(const Model &model) {
  std::vector<std::string> names = servedNames(model);
  require(!names.empty(),
          "the model has no signatures; pass some to tf.saved_model.save");
  size_t numUnsupported = 0;
  for (const std::string &name : names) {
    Deadline deadline(Clock::now() + kMaxMadeUpTime);
    Model scratch = model.fork();
    for (int64_t openSize : {1, 2}) {
      if (Deadline::hasPassed())
        break;
      try {
        Signature &signature = scratch.signature(name);
        signature.call(zerosFor(signature, openSize));
      } catch (const Error &error) {
        if (isFaultOfFiles(error) || (error.kind() == ErrorKind::Unsupported &&
                                      ++numUnsupported == 2 * names.size()))
          throw;
      }
    }
  }
}

void replay(Model &model, const serving::PredictionLog &log,
            uint64_t maxBytes) {
  auto run = [&](auto method, const auto &request, auto response) {
    method(signatureOf(model, request.model_spec().signature_name()), request,
           maxBytes, response);
  };
  if (log.has_predict_log())
    run(predict, log.predict_log().request(), serving::PredictResponse());
  else if (log.has_classify_log())
    run(classify, log.classify_log().request(), serving::ClassifyResponse());
  else if (log.has_regress_log())
    run(regress, log.regress_log().request(), serving::RegressResponse());
}

/// The file is a TFRecord: each record follows its length and a checksum, and
/// is followed by another checksum.
void replayRequests(const Model &model, const fs::path &file,
                    const Options &options) try {
  constexpr size_t kLengthBytes = 8, kChecksumBytes = 4;
  constexpr size_t kFrameBytes = kLengthBytes + 2 * kChecksumBytes;
  requireMemory(fs::file_size(file), 1, "them");
  auto contents = llvm::MemoryBuffer::getFile(file.native(), /*IsText=*/false,
                                              /*RequiresNullTerminator=*/true,
                                              /*IsVolatile=*/true);
  require(static_cast<bool>(contents), contents.getError().message());
  Model scratch = model.fork();
  for (StringRef rest = (*contents)->getBuffer(); !rest.empty();) {
    require(rest.size() >= kFrameBytes, "the file is cut short");
    uint64_t length = llvm::support::endian::read64le(rest.data());
    require(length <= rest.size() - kFrameBytes, "the file is cut short");
    serving::PredictionLog log;
    require(log.ParseFromString(
                rest.substr(kLengthBytes + kChecksumBytes, length).str()),
            "a record is not a PredictionLog");
    Deadline deadline(
        Clock::now() +
        toDuration(std::max(options.timeoutSeconds, kLeastRecordedSeconds)));
    replay(scratch, log, options.maxBodyBytes());
    rest = rest.drop_front(kFrameBytes + length);
  }
} catch (const Error &error) {
  failWithin(error, "the warm-up requests in ", file, " fail: ");
}

} // namespace

std::shared_ptr<Version> loadVersion(int64_t number, const fs::path &path,
                                     const Options &options) {
  return throwingOnlyErrors([&] {
    LoadOptions loading = options.loading;
    loading.shouldStop = Deadline::hasPassed;
    uint64_t stateBytes = checkVariables(path, loading);
    Model model(path, loading);
    warmUpWithZeros(model);
    std::error_code absent;
    if (fs::path requests = path / "assets.extra/tf_serving_warmup_requests";
        fs::is_regular_file(requests, absent))
      replayRequests(model, requests, options);
    if (Deadline::hasPassed())
      throw Cancelled();
    Model shared = model.fork();
    return std::make_shared<Version>(number, std::move(model),
                                     std::move(shared), stateBytes);
  });
}

} // namespace statelift::serve
