#include "Base/Cancellation.h"

#include "Base/ProcessForks.h"

namespace statelift {

bool CancellationToken::isCancelled() {
  // `shouldStop` may need Python's lock, which a thread that forks the process
  // holds while it waits for this call.
  if (wasCancelled || !shouldStop || caller != std::this_thread::get_id() ||
      isProcessForking())
    return wasCancelled;
  auto now = std::chrono::steady_clock::now();
  if (lastAsked.time_since_epoch().count() == 0) {
    lastAsked = now;
  } else if (now - lastAsked > kPeriod) {
    lastAsked = now;
    ScopedFloatMode mode(callersMode);
    wasCancelled = shouldStop();
  }
  return wasCancelled;
}

} // namespace statelift
