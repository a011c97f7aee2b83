#pragma once

#include "Base/Cancellation.h"

#include <condition_variable>
#include <list>
#include <mutex>

namespace statelift {

/// A readers-writer lock whose waits can be cancelled, and that starves nobody.
///
/// A thread that finds the lock free takes it, even if others are waiting,
/// since to hand it over costs more than a small call does. But once a thread
/// has waited for a millisecond, no later one goes ahead of it.
class ReadWriteLock {
public:
  enum class Mode : uint8_t { Read, Write };

  /// Holds the lock while it lives.
  class Guard {
  public:
    /// Throws Cancelled if the token is cancelled during the wait.
    Guard(ReadWriteLock &lock, Mode mode, CancellationToken &cancellation)
        : lock(lock) {
      lock.acquire(mode, cancellation);
    }
    Guard(const Guard &) = delete;
    ~Guard() { lock.release(); }

  private:
    ReadWriteLock &lock;
  };

  /// Whether some thread is waiting for the lock.
  bool isAwaited() const { return numWaiting > 0; }

private:
  void acquire(Mode mode, CancellationToken &cancellation);
  void waitUntilFree(Mode mode, std::unique_lock<std::mutex> &held,
                     CancellationToken &cancellation);
  void release();
  bool isFreeFor(Mode mode) const {
    return !hasWriter && (mode == Mode::Read || numReaders == 0);
  }

  std::mutex mutex;
  std::condition_variable changed;
  int numReaders = 0;
  bool hasWriter = false;
  std::atomic<int> numWaiting = 0;
  /// The threads that have waited long. Only the first may take the lock.
  std::list<std::thread::id> overdue;
};

} // namespace statelift
