#pragma once

#include "Serve/Deadline.h"
#include "Serve/FairSemaphore.h"
#include "Serve/Loading.h"

#include <atomic>
#include <unordered_map>

namespace statelift::serve {

/// The header, and the key in gRPC's metadata, that names a request's session.
inline constexpr const char *kSessionHeader = "statelift-session";

struct Session {
  explicit Session(std::shared_ptr<Version> version)
      : version(std::move(version)), model(this->version->asLoaded.fork()) {}

  const std::shared_ptr<Version> version;
  Model model;
  FairSemaphore turn{1};
  /// Only the request that has the turn uses this.
  bool wasUsed = false;
  std::atomic<Clock::time_point> lastUse = Clock::now();
  /// Requests that were queued behind the one that ended it see this.
  std::atomic<bool> hasEnded = false;
};

/// The open sessions. Threads may use it at once.
class Sessions {
public:
  explicit Sessions(const Options &options) : options(options) {}

  /// Returns the new session's ID. Throws Failure if there are too many.
  std::string create(std::shared_ptr<Version> version);
  /// The session does not expire while the result is held. Throws Failure.
  std::shared_ptr<Session> find(std::string_view id) const;
  void end(std::string_view id);
  void endIdle();
  size_t size() const;

  [[noreturn]] void failAsUnknown() const;

private:
  bool isIdle(const std::shared_ptr<Session> &session,
              Clock::time_point now) const;

  const Options &options;
  mutable std::mutex mutex;
  std::unordered_map<std::string, std::shared_ptr<Session>> open;
};

} // namespace statelift::serve
