// Surviving fork(2), which has nothing to do with Model::fork.
//
// A child process has only the thread that forked. What another thread had
// locked stays locked there, and what it was changing stays half changed. So a
// fork first waits a while for the threads inside each ForkGate to leave, and
// then for all the work that is behind a ForkBarrier.
#pragma once

#include <atomic>
#include <memory>

namespace statelift {

/// While one lives, no other thread's fork goes ahead. It is for work on what
/// all models share, such as LLVM and the caches, which must end by itself: it
/// may not run a model's code, or wait for a model. Barriers may nest.
class ForkBarrier {
public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier &) = delete;
  ~ForkBarrier();
};

/// Counts the threads that are using one loaded model. Their work may be
/// endless, so a fork does not wait for ever: in the child, a gate that a lost
/// thread was still inside is abandoned.
class ForkGate {
public:
  /// The thread that makes an entry is inside the gate while the entry lives.
  class Entry {
  public:
    explicit Entry(ForkGate &gate);
    Entry(const Entry &) = delete;
    ~Entry();

    /// Whether this thread was inside the gate already, as it is when a signal
    /// handler interrupts a call.
    bool isNested() const { return countFrom(outer, gate) > 0; }

  private:
    friend class ForkGate;
    static int countFrom(const Entry *innermost, const ForkGate &gate);

    ForkGate &gate;
    const Entry *outer;
  };

  ForkGate();
  ForkGate(const ForkGate &) = delete;
  ~ForkGate();

  /// What an abandoned gate guards may be half changed, and cannot even be
  /// destroyed.
  bool isAbandoned() const { return abandoned; }

  /// Closes every gate in the process, and waits a short time for them to
  /// empty.
  static void beforeFork();
  /// Opens the gates again. In the child, those that did not empty are
  /// abandoned.
  static void afterFork(bool isChild);

private:
  bool hasOtherThreads() const;

  std::atomic<int> numEntries = 0;
  /// A fork has waited in vain for the present entries, so the next need not.
  std::atomic<bool> hasOutlastedFork = false;
  /// Whether other threads were inside when the current fork stopped waiting.
  bool wasBusy = false;
  bool abandoned = false;
  /// All the gates in the process are on one list.
  ForkGate *previous = nullptr;
  ForkGate *next = nullptr;
};

/// Whether some thread is about to fork, and is waiting for the gates.
bool isProcessForking();

/// How many forks lie between the first process and this one.
unsigned forkDepth();

/// Returns this process's own T, such as a pool of threads. A child makes
/// another. None is destroyed, since a child has none of the threads to join.
template <typename T>
T &ofThisProcess() {
  struct Instance {
    T object;
    unsigned depth = forkDepth();
  };
  // This has no initialization guard, which a fork could find locked.
  constinit static std::atomic<Instance *> current = nullptr;
  Instance *seen = current;
  if (!seen || seen->depth != forkDepth())
    if (auto made = std::make_unique<Instance>();
        current.compare_exchange_strong(seen, made.get()))
      seen = made.release();
  return seen->object;
}

} // namespace statelift
