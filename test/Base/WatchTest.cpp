#include "Base/Watch.h"

#include <gtest/gtest.h>

namespace statelift {
namespace {

// In Python the question takes a lock that the thread that forks holds.
TEST(Watch, AsksNothingWhileAForkWaits) {
  Watch watch;
  watch.shouldStop = [] { return true; };
  std::scoped_lock lock(watch);
  EXPECT_FALSE(watch.wantsStop());
  std::this_thread::sleep_for(2 * Watch::kPeriod);

  Watch::beforeFork();
  EXPECT_FALSE(watch.wantsStop());
  Watch::afterFork(/*isChild=*/false);
  EXPECT_TRUE(watch.wantsStop());
}

} // namespace
} // namespace statelift
