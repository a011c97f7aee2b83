#include "Requests.h"

#include "Serve/Deadline.h"
#include "Serve/Protocol/Compression.h"
#include "Serve/Protocol/Failure.h"
#include "Serve/Protocol/JsonMethods.h"
#include "Serve/Protocol/Methods.h"
#include "Serve/Protocol/Route.h"
#include "llvm/Support/JSON.h"

namespace statelift::fuzz {
namespace {

using namespace serve;

constexpr uint64_t kMaxBytes = 1 << 20;

template <typename Request, typename Response>
void callWithMessage(Model &model, const std::string &bytes,
                     void (*method)(Signature &, const Request &, uint64_t,
                                    Response &)) {
  Request message;
  Response response;
  if (message.ParseFromString(bytes))
    method(signatureOf(model, message.model_spec().signature_name()), message,
           kMaxBytes, response);
}

std::string answer(Model &model, llvm::StringRef path, std::string body) {
  if (path.consume_front("gzip "))
    body = decompress(body, [](uint64_t bytes) {
      require(bytes <= kMaxBytes, "the body is too large");
    });
  bool isGrpc = path.consume_front("grpc ");
  Method method = parseRoute("POST", path).method;
  if (!isGrpc)
    return method == Method::Classify  ? classifyJson(model, body, kMaxBytes)
           : method == Method::Regress ? regressJson(model, body, kMaxBytes)
                                       : predictJson(model, body);
  if (method == Method::Classify)
    callWithMessage(model, body, classify);
  else if (method == Method::Regress)
    callWithMessage(model, body, regress);
  else
    callWithMessage(model, body, predict);
  return "";
}

} // namespace

void request(llvm::StringRef input) {
  static const Model asLoaded(
      STATELIFT_SERVICE, {.threads = 1, .shouldStop = Deadline::hasPassed});
  Model model = asLoaded.fork();
  Deadline deadline(Clock::now() + std::chrono::milliseconds(100));
  auto [path, body] = input.split('\n');
  std::string reply;
  try {
    reply = answer(model, path, body.str());
  } catch (const Error &error) {
    reply = toFailure(error).what();
  }
  if (!llvm::json::isUTF8(reply))
    llvm::report_fatal_error("an answer is not Unicode");
}

} // namespace statelift::fuzz
