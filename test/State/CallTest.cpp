// When a call that needs a compile starts again. These tests also run under
// ThreadSanitizer.

#include "State/Call.h"

#include <gtest/gtest.h>

namespace statelift::testing {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

class Restarts : public ::testing::Test {
protected:
  /// Runs a call that writes. It does `work`, and then needs `compile`, while
  /// another thread waits for the state. Returns how often the call started.
  int attemptsOf(function_ref<void()> work,
                 const std::function<void()> &compile) {
    CancellationToken cancellation(neverStop);
    Call call(state, footprint, memory, cancellation);
    int attempts = 0;
    call.run([&] {
      call.markStarted();
      if (++attempts > 1)
        return;
      waiter = std::async(std::launch::async, [this] {
        CancellationToken own(neverStop);
        state.fork(own);
      });
      work();
      call.compile(compile);
    });
    return attempts;
  }

  std::function<bool()> neverStop;
  Schema schema;
  State state{schema};
  CallMemory memory;
  Footprint footprint{.writesState = true};
  std::future<void> waiter;
};

TEST_F(Restarts, LetOthersPassALongCompile) {
  EXPECT_EQ(attemptsOf([] {}, [&] { waiter.wait(); }), 2);
}

TEST_F(Restarts, DiscardNoMoreWorkThanTheCompileHasTaken) {
  constexpr auto kWork = 300ms;
  Clock::time_point workEnd;
  int attempts = attemptsOf(
      [&] {
        std::this_thread::sleep_for(kWork);
        workEnd = Clock::now();
      },
      [] { std::this_thread::sleep_for(20ms); });
  // On a busy machine the compile can take the longer time after all.
  EXPECT_TRUE(attempts == 1 || Clock::now() - workEnd > kWork);
}

TEST_F(Restarts, NeverRepeatAnOutsideEffect) {
  footprint.hasOutsideEffects = true;
  EXPECT_EQ(attemptsOf([] {}, [] { std::this_thread::sleep_for(50ms); }), 1);
}

} // namespace
} // namespace statelift::testing
