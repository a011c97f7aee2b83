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
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace statelift::exec {
namespace {

using Clock = std::chrono::steady_clock;
using Task = FunctionRef<void(int64_t)>;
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

/// The tasks that one thread starts with. Threads that finish early take from
/// the others' shares.
struct Share {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

class ThreadPool;

/// All that a helper needs to start lies in one cache line, since each line
/// that passes between cores delays a short kernel by up to a fifth of a
/// microsecond.
class alignas(kCacheLine) Helper {
public:
  Helper(ThreadPool &pool, size_t index) {
    std::thread([this, &pool, index] { serve(pool, index); }).detach();
  }

  /// The shares of the whole team must be set.
  void offer(Task offered, size_t size) {
    task = offered;
    team = size;
    if (state.exchange(State::Offered) == State::Asleep)
      state.notify_one();
  }

  /// Withdraws the offer, or waits until the work that it led to is done.
  void release() {
    if (state != State::Offered || !change(State::Offered, State::Idle))
      spinWhile(State::Working, Clock::duration::max());
  }

  Share share;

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
    if (state != current)
      return;
    for (Clock::time_point start = Clock::now(); state == current;) {
      Clock::duration waited = Clock::now() - start;
      if (waited > limit)
        return;
      if (waited > kSpinTime)
        std::this_thread::yield();
    }
  }

  [[noreturn]] void serve(ThreadPool &pool, size_t index);

  std::atomic<State> state = State::Idle;
  Task task;
  size_t team = 0;
};

class ThreadPool {
public:
  /// Runs the tasks as thread 0, and on each helper that takes them up in time.
  /// Returns false if another call is using the pool.
  bool run(int64_t count, size_t threads, Task task) {
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock)
      return false;
    grow(threads - 1);
    auto team = static_cast<int64_t>(std::min(numHelpers + 1, threads));
    for (int64_t thread = 0; thread < team; ++thread) {
      Share &share = shareOf(thread);
      share.end = count * (thread + 1) / team;
      share.next.store(count * thread / team, std::memory_order_relaxed);
    }
    for (int64_t thread = 1; thread < team; ++thread)
      helpers[thread - 1]->offer(task, team);
    work(0, team, task);
    for (int64_t thread = 1; thread < team; ++thread)
      helpers[thread - 1]->release();
    if (failure) {
      hasFailed.clear();
      std::rethrow_exception(std::exchange(failure, nullptr));
    }
    return true;
  }

  void work(size_t thread, size_t team, Task task) {
    for (size_t turn = 0; turn < team; ++turn) {
      Share &share = shareOf((thread + turn) % team);
      // Reading first leaves the line of a finished share where it is.
      while (share.next.load(std::memory_order_relaxed) < share.end)
        if (int64_t index = share.next++; index < share.end)
          attempt(task, index);
    }
  }

private:
  Share &shareOf(size_t thread) {
    return thread == 0 ? ownShare : helpers[thread - 1]->share;
  }

  void attempt(Task task, int64_t index) {
    try {
      task(index);
    } catch (...) {
      if (!hasFailed.test_and_set())
        failure = std::current_exception();
    }
  }

  void grow(size_t count) {
    try {
      for (; numHelpers < std::min(count, maxHelpers); ++numHelpers)
        helpers[numHelpers] = std::make_unique<Helper>(*this, numHelpers + 1);
    } catch (const std::system_error &) {
      maxHelpers = numHelpers;
    }
  }

  std::mutex mutex;
  size_t numHelpers = 0;
  size_t maxHelpers = kMaxThreads;
  std::exception_ptr failure;
  std::atomic_flag hasFailed;
  alignas(kCacheLine) Share ownShare;
  alignas(kCacheLine) std::array<std::unique_ptr<Helper>, kMaxThreads> helpers;
};

void Helper::serve(ThreadPool &pool, size_t index) {
  FloatMode::flushing().enter();
  while (true) {
    Clock::time_point start = Clock::now();
    spinWhile(State::Idle, kWakefulTime);
    if (change(State::Offered, State::Working)) {
      pool.work(index, team, task);
      state.store(State::Idle, std::memory_order_release);
    } else if (Clock::now() - start > kWakefulTime &&
               change(State::Idle, State::Asleep)) {
      state.wait(State::Asleep);
    }
  }
}

} // namespace

int threadsWorthUsing(double multiplications, int threads) {
  constexpr double kMinThreadWork = 1 << 17;
  return static_cast<int>(std::clamp<double>(multiplications / kMinThreadWork,
                                             1, std::max(threads, 1)));
}

void parallelFor(int64_t count, int threads, FunctionRef<void(int64_t)> task) {
  int64_t team = std::min<int64_t>({count, threads, kMaxThreads});
  if (team > 1 && ofThisProcess<ThreadPool>().run(count, team, task))
    return;
  for (int64_t index = 0; index < count; ++index)
    task(index);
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
