#pragma once

#include <algorithm>
#include <chrono>

namespace statelift::engine {

/// Whether threads pay for a function of short kernels depends on how far apart
/// and how busy the cores are, which changes. So now and then a few calls try
/// the other choice. Results are the same either way.
class ThreadTrials {
public:
  using Duration = std::chrono::nanoseconds;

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
  /// Its kernels are long too, and a trial would be felt.
  static constexpr auto kLongCall = std::chrono::milliseconds(10);

  bool isTrial() const { return 2 * kLength <= step && step < 3 * kLength; }

  bool prefersAlone = false;
  int step = 0;
  /// The best times just before the trial, and in it.
  Duration usual = Duration::max();
  Duration tried = Duration::max();
};

} // namespace statelift::engine
