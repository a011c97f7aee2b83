// A forked child has only the thread that forked. What another thread had
// locked stays locked there, and what it was changing stays half changed. So a
// fork first waits a while for each model to be free, and then for all the work
// that is behind a ForkBarrier. A model that was not free is refused in the
// child.
#pragma once

#include <atomic>
#include <memory>

namespace statelift {

/// While one lives, no other thread's fork goes ahead. It is for work on what
/// all models share, such as LLVM and the caches, which must end by itself: it
/// may not run a model's code, or wait for a model. They may nest.
class ForkBarrier {
public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier &) = delete;
  ~ForkBarrier();
};

/// Whether a thread is about to fork, and waits for the models.
bool isProcessForking();

/// How many forks lie between the first process and this one.
unsigned forkDepth();

/// The T of this process, for a pool of threads. A child makes another. None is
/// destroyed, since a child has none of the threads to wait for.
template <typename T>
T &ofThisProcess() {
  struct Instance {
    T object;
    unsigned depth = forkDepth();
  };
  // With no guard of its own, which a fork could find locked.
  constinit static std::atomic<Instance *> current = nullptr;
  Instance *seen = current;
  if (!seen || seen->depth != forkDepth())
    if (auto made = std::make_unique<Instance>();
        current.compare_exchange_strong(seen, made.get()))
      seen = made.release();
  return seen->object;
}

} // namespace statelift
