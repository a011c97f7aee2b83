#include "Exec/Threads.h"

#include "Base/Fail.h"
#include "Exec/ThreadTrials.h"

#include <algorithm>
#include <atomic>
#include <gtest/gtest.h>
#include <ranges>
#include <vector>

namespace statelift::exec {
namespace {

TEST(Threads, EachTaskRunsOnceAndMayThrow) {
  std::vector<std::atomic<int>> runs(37);
  for (int round = 0; round < 1000; ++round)
    parallelFor(37, 1 + round % 5, [&](int64_t task) { ++runs[task]; });
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1000), 37);
  EXPECT_THROW(parallelFor(37, 4, [](int64_t task) { require(task != 30); }),
               Error);
}

TEST(Threads, AreUsedWhileTheyPay) {
  using namespace std::chrono_literals;
  ThreadTrials trials;
  auto countCallsAlone = [&](auto alone, auto threaded) {
    return std::ranges::count_if(std::views::iota(0, 1000), [&](int) {
      bool isAlone = trials.nextRunsAlone();
      trials.record(isAlone ? alone : threaded);
      return isAlone;
    });
  };
  EXPECT_GT(countCallsAlone(2ms, 4ms), 950);
  EXPECT_LT(countCallsAlone(2ms, 1ms), 50);
  EXPECT_EQ(countCallsAlone(90ms, 50ms), 0);
}

} // namespace
} // namespace statelift::exec
