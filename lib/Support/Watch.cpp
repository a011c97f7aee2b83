#include "Support/Watch.h"

#include "Support/Fail.h"

namespace statelift {

void Watch::lock() {
  require(holder != std::this_thread::get_id(),
          "the model cannot be used from within one of its own calls, as by a "
          "signal handler; set a flag there, and act on it after the call");
  if (!mutex.try_lock())
    while (!mutex.try_lock_for(kPeriod))
      if (shouldStop && shouldStop())
        throw Stopped();
  holder.store(std::this_thread::get_id(), std::memory_order_relaxed);
  isStopped.store(false, std::memory_order_relaxed);
  holdersMode = FloatMode::current();
  lastAsked = {};
}

void Watch::unlock() {
  holder.store({}, std::memory_order_relaxed);
  mutex.unlock();
}

bool Watch::wantsStop() {
  if (isStopped || !shouldStop || holder != std::this_thread::get_id())
    return isStopped;
  auto now = std::chrono::steady_clock::now();
  if (lastAsked.time_since_epoch().count() == 0) {
    lastAsked = now;
  } else if (now - lastAsked > kPeriod) {
    lastAsked = now;
    ScopedFloatMode mode(holdersMode);
    isStopped = shouldStop();
  }
  return isStopped;
}

} // namespace statelift
