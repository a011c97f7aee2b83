#pragma once

#include "Exec/CallOptions.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace statelift::exec {

/// Decides whether a call uses threads. Whether they pay for a function of
/// short kernels depends on how far apart and how busy the cores are, which
/// changes. So now and then a few calls try the other choice, and the faster
/// one is kept. The results are the same either way.
class ThreadTrials {
public:
  using Duration = std::chrono::nanoseconds;

  /// Calls `work` with the options that this call is to have, and times it.
  template <typename Work>
  auto run(const CallOptions &options, Work work) {
    if (options.threads <= 1)
      return work(options);
    CallOptions chosen = options;
    if (nextRunsAlone())
      chosen.threads = 1;
    auto start = std::chrono::steady_clock::now();
    auto result = work(std::as_const(chosen));
    record(std::chrono::steady_clock::now() - start);
    return result;
  }

  bool nextRunsAlone() const { return prefersAlone != isTrial(); }

  void record(Duration time) {
    Duration &best = isTrial() ? tried : usual;
    if (step >= kLength)
      best = std::min(best, time);
    if (++step == 2 * kLength && usual > kLongCall) {
      prefersAlone = false;
      step = kPeriod;
    }
    if (step == 3 * kLength && tried < usual * 7 / 8)
      prefersAlone = !prefersAlone;
    if (step == kPeriod) {
      step = 0;
      usual = tried = Duration::max();
    }
  }

private:
  static constexpr int kLength = 4;
  static constexpr int kPeriod = 200;
  /// A longer call always uses threads: its kernels are long too, and a trial
  /// on one thread would be a noticeable delay.
  static constexpr auto kLongCall = std::chrono::milliseconds(10);

  bool isTrial() const { return 2 * kLength <= step && step < 3 * kLength; }

  bool prefersAlone = false;
  int step = 0;
  /// The shortest call just before the trial, and the shortest during it.
  Duration usual = Duration::max();
  Duration tried = Duration::max();
};

} // namespace statelift::exec
