#include "Serve/RestApi.h"

#include "Serve/Protocol/JsonMethods.h"
#include "Serve/Protocol/JsonWriter.h"
#include "Serve/Protocol/Methods.h"
#include "Serve/StateTransfer.h"

#include <google/protobuf/util/json_util.h>

namespace statelift::serve {
namespace {

std::string toJson(const google::protobuf::Message &message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  refuseUnless(MessageToJsonString(message, &json, options).ok(),
               Status::Internal, "cannot write the answer as JSON");
  return json;
}

std::string metadataOf(const Service &service, Version &version) {
  return text(R"({"model_spec":)", toJson(service.describe(version)),
              R"(,"metadata":{"signature_def":)",
              toJson(describeSignatures(version.shared)), "}}");
}

RestAnswer answerForSession(Service &service, const Route &route,
                            const std::string &body) {
  Service::Turn turn(service, route.session);
  if (route.method == Method::EndSession) {
    turn.wait(route.version);
    service.sessions.end(route.session);
    return {"{}"};
  }
  Model &model = turn.take(route.version);
  if (route.method == Method::GetState)
    return {exportState(model), "application/octet-stream"};
  importState(model, body);
  return {"{}"};
}

} // namespace

uint64_t maxBodyOf(Service &service, const Route &route) {
  // A state file has the weights too.
  return service.options.maxBodyBytes() +
         (route.method == Method::PutState
              ? service.sessions.find(route.session)->version->stateBytes
              : 0);
}

RestAnswer answerRest(Service &service, const Route &route,
                      std::optional<std::string_view> session,
                      std::string &body) {
  if (route.model)
    service.requireName(*route.model);
  uint64_t maxBytes = service.options.maxBodyBytes();
  using Turn = Service::Turn;
  switch (route.method) {
  case Method::Predict:
    return {predictJson(Turn(service, session).take(route.version), body)};
  case Method::Classify:
    return {classifyJson(Turn(service, session).take(route.version), body,
                         maxBytes)};
  case Method::Regress:
    return {regressJson(Turn(service, session).take(route.version), body,
                        maxBytes)};
  case Method::Status:
    return {toJson(service.status(route.version))};
  case Method::Metadata:
    return {metadataOf(service, Turn(service, session).version(route.version))};
  case Method::CreateSession:
    return {jsonPair("session", service.sessions.create(
                                    service.versions.find(route.version)))};
  case Method::EndSession:
  case Method::GetState:
  case Method::PutState:
    return answerForSession(service, route, body);
  case Method::Metrics:
    return {service.printMetrics(), "text/plain; version=0.0.4"};
  case Method::Ready:
    service.versions.find();
    break;
  case Method::Live:
  case Method::Unknown:
    break;
  }
  return {"{}"};
}

RestAnswer answerFailure(const std::exception &exception) {
  Failure failure = toFailure(exception);
  return {.body = jsonPair("error", failure.what()), .status = failure.status};
}

} // namespace statelift::serve
