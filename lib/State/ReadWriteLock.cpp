#include "State/ReadWriteLock.h"

#include "llvm/ADT/ScopeExit.h"

namespace statelift {
namespace {

constexpr std::chrono::milliseconds kOverdueAfter{1};

} // namespace

bool ReadWriteLock::tryAcquire(Mode mode) {
  int seen = holders;
  while (mode == Mode::Read ? seen != kWriter : seen == 0)
    if (holders.compare_exchange_weak(seen,
                                      mode == Mode::Read ? seen + 1 : kWriter))
      return true;
  return false;
}

void ReadWriteLock::waitFor(Mode mode, CancellationToken &cancellation) {
  std::unique_lock held(mutex);
  std::thread::id self = std::this_thread::get_id();
  ++numWaiting;
  llvm::scope_exit stopWaiting([&] {
    --numWaiting;
    if (overdue.remove(self) > 0)
      changed.notify_all();
    hasOverdue = !overdue.empty();
  });
  auto mayEnter = [&] {
    return (overdue.empty() || overdue.front() == self) && tryAcquire(mode);
  };
  if (changed.wait_for(held, kOverdueAfter, mayEnter))
    return;
  overdue.push_back(self);
  hasOverdue = true;
  while (!changed.wait_for(held, CancellationToken::kPeriod, mayEnter)) {
    // The token runs the caller's code, which may block.
    held.unlock();
    llvm::scope_exit relock([&] { held.lock(); });
    if (cancellation.isCancelled())
      throw Cancelled();
  }
}

// A waiter counts itself before it tries the lock, and this frees the lock
// before it looks at the count. So no waiter sleeps through a release.
void ReadWriteLock::release() {
  holders += holders == kWriter ? 1 : -1;
  if (numWaiting == 0)
    return;
  std::scoped_lock held(mutex);
  changed.notify_all();
}

} // namespace statelift
