// Stopping a call that runs for too long, as on Ctrl-C.
#pragma once

#include "Support/Error.h"
#include "Support/FloatMode.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace statelift {

/// Whatever goes on after an Error must let this one pass.
class Stopped : public Error {
public:
  explicit Stopped(const std::string &note = "")
      : Error("the call was interrupted" + note) {}
};

/// A lock that has a model's users take turns, and that knows whether the one
/// who waits for it or holds it wants to stop.
class Watch {
public:
  /// Throws Stopped, or Error if this thread holds it already.
  void lock();
  void unlock();

  /// Whether the holder wants to stop. Any thread may ask, and often.
  bool wantsStop();

  /// As in LoadOptions.
  std::function<bool()> shouldStop;
  static constexpr std::chrono::milliseconds kPeriod{100};

private:
  std::timed_mutex mutex;
  std::atomic<std::thread::id> holder;
  std::atomic<bool> isStopped = false;
  /// `shouldStop` is the holder's own code, and runs in the mode it came with.
  FloatMode holdersMode = FloatMode::standard();
  /// Zero until the first question, so that a call without loops reads no
  /// clock.
  std::chrono::steady_clock::time_point lastAsked;
};

} // namespace statelift
