#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

namespace statelift::serve {

/// Lets a number of requests go ahead at once, in the order of their arrival.
/// To queue and to wait are two steps, so that the thread which sees requests
/// arrive can fix their order.
class FairSemaphore {
public:
  /// A place in the queue, and then a permit, for as long as it lives.
  class Claim {
  public:
    /// Does not block. Throws Failure if `maxQueue` claims are waiting.
    Claim(FairSemaphore &semaphore, size_t maxQueue);
    Claim(const Claim &) = delete;
    ~Claim();

    /// Throws Cancelled once the thread's Deadline has passed.
    void wait();

  private:
    FairSemaphore &semaphore;
    std::list<Claim *>::iterator place;
    std::condition_variable granted;
    /// Only the claim's owner uses `wasQueued`, so it needs no lock.
    bool wasQueued = false;
    bool hasPermit = false;
  };

  explicit FairSemaphore(int permits) : permits(permits) {}

private:
  std::mutex mutex;
  std::list<Claim *> queue;
  int permits;
};

} // namespace statelift::serve
