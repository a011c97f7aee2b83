// Work is offered to the helpers, and the offer is withdrawn from those that
// have not taken it by the time it is all done. OpenMP's barrier instead waits
// for every thread, which on a busy machine costs each kernel a time slice.

#include "Exec/Threads.h"

#include "Base/Arithmetic.h"
#include "Base/FloatMode.h"
#include "Base/ProcessForks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <span>
#include <thread>

namespace statelift::exec {
namespace {

using Clock = std::chrono::steady_clock;
using Work = FunctionRef<void(size_t thread)>;
using namespace std::chrono_literals;

constexpr size_t kCacheLine = 64;
constexpr size_t kMaxThreads = 256;
/// Each thread gets several ranges, so that the others can take over from a
/// thread that is late.
constexpr int64_t kRangesPerThread = 4;
/// How long a wait spins before it starts to yield, and how long an idle helper
/// stays awake.
constexpr auto kSpinTime = 50us;
constexpr auto kWakefulTime = 2ms;

class alignas(kCacheLine) Helper {
public:
  explicit Helper(size_t index) {
    std::thread([this, index] { serve(index); }).detach();
  }

  void offer(Work offered) {
    work = offered;
    if (state.exchange(State::Offered) == State::Asleep)
      state.notify_one();
  }

  /// Withdraws the offer, or waits until the work that it led to is done.
  void release() {
    if (!change(State::Offered, State::Idle))
      spinWhile(State::Working, Clock::duration::max());
  }

private:
  enum class State : int32_t { // NOLINT(performance-enum-size): a futex.
    Idle,
    Offered,
    Working,
    Asleep
  };

  bool change(State from, State to) {
    return state.compare_exchange_strong(from, to);
  }

  void spinWhile(State current, Clock::duration limit) const {
    for (Clock::time_point start = Clock::now(); state == current;) {
      Clock::duration waited = Clock::now() - start;
      if (waited > limit)
        return;
      if (waited > kSpinTime)
        std::this_thread::yield();
    }
  }

  [[noreturn]] void serve(size_t index) {
    FloatMode::flushing().enter();
    while (true) {
      Clock::time_point start = Clock::now();
      spinWhile(State::Idle, kWakefulTime);
      if (change(State::Offered, State::Working)) {
        work(index);
        state = State::Idle;
      } else if (Clock::now() - start > kWakefulTime &&
                 change(State::Idle, State::Asleep)) {
        state.wait(State::Asleep);
      }
    }
  }

  std::atomic<State> state = State::Idle;
  Work work;
};

class ThreadPool {
public:
  /// Runs `work` as thread 0, and on each helper that takes it up in time.
  void run(size_t threads, Work work) {
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock)
      return work(0);
    grow(threads - 1);
    size_t team = std::min(helpers.size(), threads - 1);
    for (size_t i = 0; i < team; ++i)
      helpers[i].offer(work);
    work(0);
    for (size_t i = 0; i < team; ++i)
      helpers[i].release();
  }

private:
  void grow(size_t count) {
    try {
      while (helpers.size() < std::min(count, maxHelpers))
        helpers.emplace_back(helpers.size() + 1);
    } catch (const std::system_error &) {
      maxHelpers = helpers.size();
    }
  }

  std::mutex mutex;
  std::deque<Helper> helpers;
  size_t maxHelpers = kMaxThreads;
};

/// The tasks that one thread starts with. Threads that finish early take from
/// the others' shares.
struct alignas(kCacheLine) Share {
  int64_t next;
  int64_t end;
};

} // namespace

int threadsWorthUsing(double multiplications, int threads) {
  constexpr double kMinThreadWork = 1 << 17;
  return static_cast<int>(std::clamp<double>(multiplications / kMinThreadWork,
                                             1, std::max(threads, 1)));
}

void parallelFor(int64_t count, int threads, FunctionRef<void(int64_t)> task) {
  int64_t team = std::min<int64_t>({count, threads, kMaxThreads});
  if (team <= 1) {
    for (int64_t index = 0; index < count; ++index)
      task(index);
    return;
  }
  std::array<Share, kMaxThreads> storage;
  std::span shares(storage.data(), team);
  for (int64_t thread = 0; thread < team; ++thread)
    shares[thread] = {count * thread / team, count * (thread + 1) / team};
  std::exception_ptr failure;
  std::atomic_flag hasFailed;
  auto attempt = [&](int64_t index) {
    try {
      task(index);
    } catch (...) {
      if (!hasFailed.test_and_set())
        failure = std::current_exception();
    }
  };
  ofThisProcess<ThreadPool>().run(team, [&](size_t thread) {
    for (size_t turn = 0; turn < shares.size(); ++turn) {
      Share &share = shares[(thread + turn) % shares.size()];
      std::atomic_ref next(share.next);
      for (int64_t index = next++; index < share.end; index = next++)
        attempt(index);
    }
  });
  if (failure)
    std::rethrow_exception(failure);
}

void shareOut(int64_t size, int64_t grain, int threads,
              FunctionRef<void(int64_t, int64_t)> work) {
  int64_t grains = divideRoundingUp(size, grain);
  int64_t ranges = std::min(grains, threads * kRangesPerThread);
  parallelFor(ranges, threads, [&](int64_t index) {
    work(grains * index / ranges * grain,
         std::min(grains * (index + 1) / ranges * grain, size));
  });
}

} // namespace statelift::exec
