#include "Serve/Protocol/Route.h"

#include "Serve/Protocol/Failure.h"
#include "Text/Llvm.h"

namespace statelift::serve {
namespace {

struct Endpoint {
  /// What the path starts with. It decides what `ending` follows.
  enum class Scope : uint8_t { Server, Model, Session } scope;
  StringRef ending;
  StringRef verb;
  Method method;
};
using Scope = Endpoint::Scope;

constexpr Endpoint kEndpoints[] = {
    {Scope::Model, ":predict", "POST", Method::Predict},
    {Scope::Model, ":classify", "POST", Method::Classify},
    {Scope::Model, ":regress", "POST", Method::Regress},
    {Scope::Model, "", "GET", Method::Status},
    {Scope::Model, "/metadata", "GET", Method::Metadata},
    {Scope::Model, "/sessions", "POST", Method::CreateSession},
    {Scope::Session, "", "DELETE", Method::EndSession},
    {Scope::Session, "/state", "GET", Method::GetState},
    {Scope::Session, "/state", "PUT", Method::PutState},
    {Scope::Server, "/healthz", "GET", Method::Live},
    {Scope::Server, "/readyz", "GET", Method::Ready},
    {Scope::Server, "/metrics", "GET", Method::Metrics},
    {Scope::Server, "/monitoring/prometheus/metrics", "GET", Method::Metrics}};

StringRef consumeSegment(StringRef &path) {
  StringRef segment = path.substr(0, path.find_first_of("/:"));
  path = path.drop_front(segment.size());
  return segment;
}

/// Reads the model, the version and the session from the start of `path`.
Scope consumeScope(StringRef &path, Route &route) {
  if (!path.consume_front("/v1/models/"))
    return Scope::Server;
  route.model = consumeSegment(path);
  if (path.starts_with("/labels/"))
    refuseLabels();
  if (path.consume_front("/versions/")) {
    StringRef digits = consumeSegment(path);
    require(!digits.getAsInteger(10, route.version.emplace()), "the version '",
            digits, "' is not a number");
  }
  if (!path.consume_front("/sessions/"))
    return Scope::Model;
  route.session = consumeSegment(path);
  return Scope::Session;
}

} // namespace

std::string_view nameOf(Method method) {
  constexpr std::array<std::string_view, kNumMethods> kNames{
      "unknown",     "live",      "ready",    "metrics", "status",
      "metadata",    "predict",   "classify", "regress", "create_session",
      "end_session", "get_state", "put_state"};
  return kNames[static_cast<size_t>(method)];
}

Route parseRoute(std::string_view verb, std::string_view target) {
  Route route;
  StringRef path = StringRef(target).split('?').first.rtrim('/');
  // HTTP/1.1 lets a target be a whole URL, as a proxy may pass it on.
  if (path.consume_front_insensitive("http://"))
    path = path.substr(path.find('/'));
  Scope scope = consumeScope(path, route);
  std::vector<StringRef> verbs;
  for (const Endpoint &endpoint : kEndpoints) {
    if (endpoint.scope != scope || endpoint.ending != path)
      continue;
    route.method = endpoint.method;
    if (endpoint.verb == StringRef(verb == "HEAD" ? "GET" : verb))
      return route;
    verbs.push_back(endpoint.verb);
  }
  refuseUnless(verbs.empty(), Status::WrongMethod, "this path takes only ",
               quotedList(verbs));
  throw Failure(Status::NotFound, "there is nothing at '", target,
                "'; try GET /v1/models/NAME, or POST /v1/models/NAME:predict");
}

void refuseLabels() {
  throw Failure(Status::NotFound,
                "versions have no labels here; give a number, or none");
}

} // namespace statelift::serve
