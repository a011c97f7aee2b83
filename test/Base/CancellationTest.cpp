#include "Base/Cancellation.h"
#include "Base/ProcessForks.h"

#include <gtest/gtest.h>

namespace statelift {
namespace {

// In Python the question takes a lock that the thread that forks holds.
TEST(CancellationToken, AsksNothingWhileAForkOfTheProcessWaits) {
  std::function<bool()> shouldStop = [] { return true; };
  CancellationToken token(shouldStop);
  EXPECT_FALSE(token.isCancelled());
  std::this_thread::sleep_for(2 * CancellationToken::kPeriod);

  ForkGate::beforeFork();
  EXPECT_FALSE(token.isCancelled());
  ForkGate::afterFork(/*isChild=*/false);
  EXPECT_TRUE(token.isCancelled());
}

} // namespace
} // namespace statelift
