// What the two protocols share. Each request has a thread of its own, which
// blocks while it waits for its turn, and which any of this may throw Error at.
#pragma once

#include "Serve/Metrics.h"
#include "Serve/ScratchLoan.h"
#include "Serve/Sessions.h"
#include "Serve/Versions.h"

namespace statelift::serving {
class ModelSpec;
class StatusResponse;
} // namespace statelift::serving

namespace statelift::serve {

class Service {
public:
  /// One request's use of a session's state, or of the shared one.
  class Turn {
  public:
    /// Queues behind the session's earlier requests, and does not block.
    Turn(Service &service, std::optional<std::string_view> sessionId);
    Turn(const Turn &) = delete;
    ~Turn();

    /// Waits until the session's earlier requests are answered.
    void wait(std::optional<int64_t> versionNumber);
    /// Waits for that and for a worker, and returns the model to call. The
    /// same thread must call it, and end the turn.
    Model &take(std::optional<int64_t> versionNumber);
    /// Returns the version that the request is for, which is chosen once.
    Version &version(std::optional<int64_t> number);

  private:
    Service &service;
    std::shared_ptr<Session> session;
    std::shared_ptr<Version> chosen;
    std::optional<FairSemaphore::Claim> state, worker;
    std::optional<ScratchLoan> scratch;
  };

  /// Counts a request's body against its own limit, and against the bound on
  /// all that are held at once.
  class BodyCharge {
  public:
    BodyCharge(Service &service, uint64_t limit)
        : service(service), limit(limit) {}
    BodyCharge(const BodyCharge &) = delete;
    ~BodyCharge() { service.bodyBytes -= charged; }

    void raiseTo(uint64_t bytes);

  private:
    Service &service;
    uint64_t limit;
    uint64_t charged = 0;
  };

  /// `options` must have a name and a number of workers, and must outlive it.
  explicit Service(const Options &options);

  void requireName(std::string_view name) const;
  [[noreturn]] void refuseBody() const;
  Clock::time_point deadlineFrom(Clock::time_point start) const {
    return start + toDuration(options.timeoutSeconds);
  }
  /// The most that all bodies may take together.
  uint64_t maxHeldBytes() const;

  serving::ModelSpec describe(const Version &version) const;
  serving::StatusResponse status(std::optional<int64_t> versionNumber) const;
  std::string printMetrics() const;

  const Options &options;
  Versions versions;
  Sessions sessions;
  Metrics metrics;

private:
  FairSemaphore workers;
  FairSemaphore sharedState;
  Pool<exec::ThreadScratch> scratches;
  std::atomic<int64_t> numTurns = 0;
  std::atomic<uint64_t> bodyBytes = 0;
};

} // namespace statelift::serve
