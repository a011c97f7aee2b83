#include "Serve/GrpcApi.h"

#include "Serve/Protocol/Methods.h"
#include "Text/Utf8.h"

namespace statelift::serve {
namespace {

constexpr std::pair<std::string_view, Method> kPaths[] = {
    {"/tensorflow.serving.PredictionService/Predict", Method::Predict},
    {"/tensorflow.serving.PredictionService/Classify", Method::Classify},
    {"/tensorflow.serving.PredictionService/Regress", Method::Regress},
    {"/tensorflow.serving.PredictionService/GetModelMetadata",
     Method::Metadata},
    {"/tensorflow.serving.ModelService/GetModelStatus", Method::Status}};

/// Parses a request, and returns the version that it names, if any.
template <typename Request>
std::optional<int64_t> parse(const Service &service, const std::string &bytes,
                             Request &request) {
  require(request.ParseFromString(bytes), "the request is not a valid message");
  const serving::ModelSpec &spec = request.model_spec();
  service.requireName(spec.name());
  if (spec.has_version_label())
    refuseLabels();
  return spec.has_version() ? std::optional(spec.version().value())
                            : std::nullopt;
}

template <typename Request, typename Response>
std::string
call(Service &service, Service::Turn &turn, const std::string &bytes,
     void (*method)(Signature &, const Request &, uint64_t, Response &)) {
  Request request;
  std::optional<int64_t> number = parse(service, bytes, request);
  Signature &signature =
      signatureOf(turn.take(number), request.model_spec().signature_name());
  Response response;
  method(signature, request, service.options.maxBodyBytes(), response);
  *response.mutable_model_spec() = service.describe(turn.version(number));
  response.mutable_model_spec()->set_signature_name(
      escapeNonUtf8(signature.name()));
  refuseUnless(response.ByteSizeLong() <= INT32_MAX, Status::Internal,
               "the signature ran, but its outputs are beyond the 2 GiB that a "
               "message holds; send a smaller batch");
  return response.SerializeAsString();
}

std::string metadata(Service &service, Service::Turn &turn,
                     const std::string &bytes) {
  constexpr const char *kField = "signature_def";
  serving::MetadataRequest request;
  Version &version = turn.version(parse(service, bytes, request));
  for (const std::string &field : request.metadata_field())
    require(field == kField, "there is no metadata field '", field,
            "'; ask for '", kField, "'");
  serving::MetadataResponse response;
  *response.mutable_model_spec() = service.describe(version);
  google::protobuf::Any &packed = (*response.mutable_metadata())[kField];
  packed.set_type_url("type.googleapis.com/tensorflow.serving.SignatureDefMap");
  packed.set_value(describeSignatures(version.shared).SerializeAsString());
  return response.SerializeAsString();
}

} // namespace

Method grpcMethodOf(std::string_view path) {
  for (auto [known, method] : kPaths)
    if (path == known)
      return method;
  throw Failure(Status::WrongMethod, "this server lacks the method '", path,
                "'; it has Predict, Classify, Regress, GetModelMetadata and "
                "GetModelStatus");
}

std::string answerGrpc(Service &service, Method method, Service::Turn &turn,
                       const std::string &request) {
  switch (method) {
  case Method::Predict:
    return call(service, turn, request, predict);
  case Method::Classify:
    return call(service, turn, request, classify);
  case Method::Regress:
    return call(service, turn, request, regress);
  case Method::Metadata:
    return metadata(service, turn, request);
  default:
    serving::StatusRequest message;
    return service.status(parse(service, request, message)).SerializeAsString();
  }
}

} // namespace statelift::serve
