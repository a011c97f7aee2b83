#include "State/ReadWriteLock.h"

#include "llvm/ADT/ScopeExit.h"

namespace statelift {
namespace {

constexpr std::chrono::milliseconds kOverdueAfter{1};

} // namespace

void ReadWriteLock::acquire(Mode mode, CancellationToken &cancellation) {
  std::unique_lock held(mutex);
  if (!overdue.empty() || !isFreeFor(mode))
    waitUntilFree(mode, held, cancellation);
  if (mode == Mode::Write)
    hasWriter = true;
  else
    ++numReaders;
}

void ReadWriteLock::waitUntilFree(Mode mode, std::unique_lock<std::mutex> &held,
                                  CancellationToken &cancellation) {
  std::thread::id self = std::this_thread::get_id();
  ++numWaiting;
  llvm::scope_exit stopWaiting([&] {
    --numWaiting;
    if (overdue.remove(self) > 0)
      changed.notify_all();
  });
  auto mayEnter = [&] {
    return isFreeFor(mode) && (overdue.empty() || overdue.front() == self);
  };
  if (changed.wait_for(held, kOverdueAfter, mayEnter))
    return;
  overdue.push_back(self);
  while (!changed.wait_for(held, CancellationToken::kPeriod, mayEnter)) {
    // The token runs the caller's code, which may block.
    held.unlock();
    llvm::scope_exit relock([&] { held.lock(); });
    if (cancellation.isCancelled())
      throw Cancelled();
  }
}

void ReadWriteLock::release() {
  std::scoped_lock held(mutex);
  if (hasWriter)
    hasWriter = false;
  else
    --numReaders;
  if (numWaiting > 0)
    changed.notify_all();
}

} // namespace statelift
