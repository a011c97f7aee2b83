// Ending a call that runs for too long, as on Ctrl-C.
#pragma once

#include "Base/FloatMode.h"
#include "statelift/Error.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

namespace statelift {

/// Code that recovers from an Error must let this one pass.
class Cancelled : public Error {
public:
  Cancelled() : Error("the call was interrupted", ErrorKind::Cancelled) {}
};

/// Tells the threads that work on one call whether its caller wants it to end.
class CancellationToken {
public:
  /// How often `shouldStop` is asked.
  static constexpr std::chrono::milliseconds kPeriod{100};

  /// `shouldStop` is as in LoadOptions, and must outlive the token. Only the
  /// thread that makes the token ever runs it.
  explicit CancellationToken(const std::function<bool()> &shouldStop)
      : shouldStop(shouldStop) {}

  /// Any thread may ask, and often.
  bool isCancelled();

private:
  const std::function<bool()> &shouldStop;
  std::thread::id caller = std::this_thread::get_id();
  /// `shouldStop` is the caller's own code, so it runs in the caller's mode.
  FloatMode callersMode = FloatMode::current();
  /// Zero until the first question, so that a call without loops reads no
  /// clock.
  std::chrono::steady_clock::time_point lastAsked;
  std::atomic<bool> wasCancelled = false;
};

} // namespace statelift
