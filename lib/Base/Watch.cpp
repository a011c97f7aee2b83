#include "Base/Watch.h"

#include "Base/Fail.h"

#include <utility>

namespace statelift {
namespace {

/// How long a fork waits for calls to end, which they may never do.
constexpr std::chrono::seconds kForkPatience{2};

/// Guards the list, and is held throughout a fork.
std::mutex listMutex;
Watch *first = nullptr;
std::atomic<bool> isForking = false;

} // namespace

Watch::Watch() {
  std::scoped_lock lock(listMutex);
  next = std::exchange(first, this);
  if (next)
    next->previous = this;
}

Watch::~Watch() {
  std::scoped_lock lock(listMutex);
  (previous ? previous->next : first) = next;
  if (next)
    next->previous = previous;
}

void Watch::beforeFork() {
  listMutex.lock();
  isForking = true;
  auto deadline = std::chrono::steady_clock::now() + kForkPatience;
  for (Watch *watch = first; watch; watch = watch->next) {
    watch->isHeldByFork = watch->mutex.try_lock();
    if (watch->isHeldByFork || watch->holder == std::this_thread::get_id() ||
        watch->hasOutlastedFork)
      continue;
    watch->isHeldByFork = watch->mutex.try_lock_until(deadline);
    watch->hasOutlastedFork = !watch->isHeldByFork;
  }
}

void Watch::afterFork(bool isChild) {
  for (Watch *watch = first; watch; watch = watch->next)
    if (watch->isHeldByFork)
      watch->mutex.unlock();
    else if (isChild && watch->holder != std::this_thread::get_id())
      watch->abandoned = true;
  isForking = false;
  listMutex.unlock();
}

void Watch::lock() {
  require(!abandoned,
          "another thread was in the middle of a long use of the model when "
          "this process was forked, so its state here may be half written; "
          "load the model again, or fork between calls");
  require(holder != std::this_thread::get_id(),
          "the model cannot be used from within one of its own calls, as by a "
          "signal handler; set a flag there, and act on it after the call");
  // A thread that calls without a pause would never let a fork have its turn.
  if (isForking.load(std::memory_order_relaxed))
    std::scoped_lock untilForked(listMutex);
  if (!mutex.try_lock())
    while (!mutex.try_lock_for(kPeriod))
      if (shouldStop && shouldStop())
        throw Cancelled();
  holder.store(std::this_thread::get_id(), std::memory_order_relaxed);
  hasOutlastedFork.store(false, std::memory_order_relaxed);
  token.emplace(shouldStop);
}

void Watch::unlock() {
  holder.store({}, std::memory_order_relaxed);
  mutex.unlock();
}

bool isProcessForking() { return isForking.load(std::memory_order_relaxed); }

} // namespace statelift
