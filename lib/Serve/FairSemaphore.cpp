#include "Serve/FairSemaphore.h"

#include "Base/Cancellation.h"
#include "Serve/Deadline.h"
#include "Serve/Protocol/Failure.h"

namespace statelift::serve {

FairSemaphore::Claim::Claim(FairSemaphore &semaphore, size_t maxQueue)
    : semaphore(semaphore) {
  std::scoped_lock lock(semaphore.mutex);
  hasPermit = semaphore.permits > 0;
  if (hasPermit) {
    --semaphore.permits;
    return;
  }
  refuseUnless(semaphore.queue.size() < maxQueue, Status::Unavailable,
               "the queue is at the server's --max-queue of ", maxQueue,
               "; try again later");
  place = semaphore.queue.insert(semaphore.queue.end(), this);
  wasQueued = true;
}

FairSemaphore::Claim::~Claim() {
  std::scoped_lock lock(semaphore.mutex);
  if (!hasPermit) {
    semaphore.queue.erase(place);
  } else if (semaphore.queue.empty()) {
    ++semaphore.permits;
  } else {
    Claim &next = *semaphore.queue.front();
    semaphore.queue.pop_front();
    next.hasPermit = true;
    next.granted.notify_one();
  }
}

void FairSemaphore::Claim::wait() {
  for (bool isMine = !wasQueued; wasQueued; wasQueued = !isMine) {
    {
      std::unique_lock lock(semaphore.mutex);
      isMine = granted.wait_for(lock, CancellationToken::kPeriod,
                                [&] { return hasPermit; });
    }
    if (Deadline::hasPassed())
      throw Cancelled();
  }
}

} // namespace statelift::serve
