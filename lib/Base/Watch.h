// Stopping a call that runs for too long, as on Ctrl-C.
#pragma once

#include "Base/Cancellation.h"
#include "statelift/Error.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace statelift {

/// A lock that has a model's users take turns, and that knows whether the one
/// who waits for it or holds it wants to stop.
class Watch {
public:
  Watch();
  Watch(const Watch &) = delete;
  ~Watch();

  /// Throws Cancelled, or Error if this thread holds it already or it is
  /// abandoned.
  void lock();
  void unlock();

  /// Whether the holder wants to stop. Any thread may ask, and often.
  bool wantsStop() { return token->isCancelled(); }

  /// Whether it is held by a thread that a fork has left behind. What it guards
  /// may then be half changed, and cannot even be destroyed.
  bool isAbandoned() const { return abandoned; }
  /// Takes each watch in the process that comes free within a short time.
  static void beforeFork();
  /// Gives those back. In the child, the others are abandoned.
  static void afterFork(bool isChild);

  /// As in LoadOptions.
  std::function<bool()> shouldStop;
  std::optional<CancellationToken> token{std::in_place, shouldStop};
  static constexpr std::chrono::milliseconds kPeriod{100};

private:
  std::timed_mutex mutex;
  std::atomic<std::thread::id> holder;

  /// Whether a fork has waited for this holder in vain, so that no other need.
  std::atomic<bool> hasOutlastedFork = false;
  bool isHeldByFork = false;
  bool abandoned = false;
  /// All the watches in the process are on one list.
  Watch *previous = nullptr;
  Watch *next = nullptr;
};

} // namespace statelift
