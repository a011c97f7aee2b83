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
      if (lock.hasOverdue || !lock.tryAcquire(mode))
        lock.waitFor(mode, cancellation);
    }
    Guard(const Guard &) = delete;
    ~Guard() { lock.release(); }

  private:
    ReadWriteLock &lock;
  };

  /// Whether some thread is waiting for the lock.
  bool isAwaited() const { return numWaiting > 0; }

private:
  static constexpr int kWriter = -1;

  bool tryAcquire(Mode mode);
  void waitFor(Mode mode, CancellationToken &cancellation);
  void release();

  /// The number of readers, or kWriter.
  std::atomic<int> holders = 0;
  std::atomic<int> numWaiting = 0;
  std::atomic<bool> hasOverdue = false;

  // Only threads that wait, and those that wake them, use these.
  std::mutex mutex;
  std::condition_variable changed;
  /// The threads that have waited long. Only the first may take the lock.
  std::list<std::thread::id> overdue;
};

} // namespace statelift
