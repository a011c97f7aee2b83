#include "Serve/Service.h"

#include "Base/Machine.h"
#include "Serve/Protocol/serving.pb.h"

#include <malloc.h>

namespace statelift::serve {
namespace {

constexpr uint64_t kLargestBodiesHeld = 16;
/// So many bytes are never refused, so that uploads cannot lock small requests
/// and health checks out.
constexpr uint64_t kUnchargedBytes = 64 << 10;

/// A session takes its memory when it first writes. The library's own check
/// would miss that, since it looks only after a thread has allocated megabytes.
/// The reserve lets the sessions that have their memory go on.
void requireMemoryForAnotherState() {
  static constexpr uint64_t kLargestReserve = 256 << 20, kSharesOfLimit = 8;
  auto hasRoom = [] {
    MemoryRoom room = memoryRoom();
    return room.available >=
           std::min(kLargestReserve, room.limit / kSharesOfLimit);
  };
  // What ended sessions have freed counts as taken until the system gets it
  // back.
  refuseUnless(hasRoom() || (malloc_trim(0) && hasRoom()), Status::Unavailable,
               "the server has no memory for another session's state; end one, "
               "or try again later");
}

} // namespace

Service::Turn::Turn(Service &service, std::optional<std::string_view> sessionId)
    : service(service) {
  if (sessionId) {
    session = service.sessions.find(*sessionId);
    state.emplace(session->turn, service.options.maxQueue);
  }
  ++service.numTurns;
}

Service::Turn::~Turn() {
  --service.numTurns;
  if (session)
    session->lastUse = Clock::now();
}

Version &Service::Turn::version(std::optional<int64_t> number) {
  if (!chosen)
    chosen = session ? session->version : service.versions.find(number);
  refuseUnless(!number || *number == chosen->number, Status::NotFound,
               "the session is on version ", chosen->number,
               "; name that one, or none");
  return *chosen;
}

void Service::Turn::wait(std::optional<int64_t> versionNumber) {
  version(versionNumber);
  if (!session)
    state.emplace(service.sharedState, service.options.maxQueue);
  state->wait();
  if (session && session->hasEnded)
    service.sessions.failAsUnknown();
}

Model &Service::Turn::take(std::optional<int64_t> versionNumber) {
  wait(versionNumber);
  worker.emplace(service.workers, service.options.maxQueue).wait();
  scratch.emplace(service.scratches);
  if (!session)
    return chosen->shared;
  if (!session->wasUsed)
    requireMemoryForAnotherState();
  session->wasUsed = true;
  return session->model;
}

void Service::BodyCharge::raiseTo(uint64_t bytes) {
  if (bytes > limit)
    service.refuseBody();
  if (bytes <= std::max(charged, kUnchargedBytes))
    return;
  uint64_t all = service.bodyBytes += bytes - charged;
  charged = bytes;
  // A state file may be beyond the bound by itself.
  refuseUnless(all <= service.maxHeldBytes() || all == charged,
               Status::Unavailable,
               "the server holds too many large requests; try again later");
}

// Calls that write the shared state wait for its lock as workers. With only
// half of the workers, they cannot hold up the sessions.
Service::Service(const Options &options)
    : options(options), versions(options), sessions(options),
      workers(options.workers), sharedState(std::max(options.workers / 2, 1)) {}

void Service::requireName(std::string_view name) const {
  refuseUnless(name == options.name, Status::NotFound, "there is no model '",
               name, "'; this server has '", options.name, "'");
}

void Service::refuseBody() const {
  throw Failure(Status::TooLarge,
                "the body is larger than the server's --max-body-mb of ",
                options.maxBodyMegabytes);
}

uint64_t Service::maxHeldBytes() const {
  return kLargestBodiesHeld * options.maxBodyBytes();
}

serving::ModelSpec Service::describe(const Version &version) const {
  serving::ModelSpec spec;
  spec.set_name(options.name);
  spec.mutable_version()->set_value(version.number);
  return spec;
}

serving::StatusResponse
Service::status(std::optional<int64_t> versionNumber) const {
  using serving::VersionStatus;
  serving::StatusResponse response;
  for (const auto &[number, error] : versions.report()) {
    if (versionNumber && number != *versionNumber)
      continue;
    VersionStatus &each = *response.add_model_version_status();
    each.set_version(number);
    each.set_state(error.empty() ? VersionStatus::AVAILABLE
                                 : VersionStatus::END);
    each.mutable_status()->set_error_code(
        error.empty() ? VersionStatus::Status::OK
                      : VersionStatus::Status::FAILED_PRECONDITION);
    each.mutable_status()->set_error_message(error);
  }
  if (!response.model_version_status().empty())
    return response;
  // This says why there is none, unless the version has loaded just now.
  versions.find(versionNumber);
  return status(versionNumber);
}

std::string Service::printMetrics() const {
  std::vector<Versions::Report> reports = versions.report();
  auto hasFailed = [](const auto &report) { return !report.error.empty(); };
  return text(
      metrics.print(),
      Metrics::printGauge("statelift_requests_in_flight",
                          "Requests that wait or run.", numTurns),
      Metrics::printGauge("statelift_sessions", "Open sessions.",
                          std::ssize(sessions)),
      Metrics::printGauge("statelift_model_version",
                          "The current version, or -1 before the first.",
                          reports.empty() ? -1 : reports.front().number),
      Metrics::printGauge("statelift_failed_versions",
                          "Versions in the folder that do not load.",
                          std::ranges::count_if(reports, hasFailed)));
}

} // namespace statelift::serve
