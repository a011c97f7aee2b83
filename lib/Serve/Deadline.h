#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace statelift::serve {

using Clock = std::chrono::steady_clock;

inline Clock::duration toDuration(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(seconds));
}

/// While one lives, it ends this thread's waits and calls of the model once its
/// time is up, or nobody wants their result. Deadlines may nest.
class Deadline {
public:
  Deadline(Clock::time_point end, std::function<bool()> isAbandoned = nullptr)
      : end(end), isAbandoned(std::move(isAbandoned)),
        outer(std::exchange(innermost, this)) {}
  Deadline(const Deadline &) = delete;
  ~Deadline() { innermost = outer; }

  /// This is the models' LoadOptions::shouldStop.
  static bool hasPassed() {
    for (const Deadline *each = innermost; each; each = each->outer)
      if (Clock::now() > each->end ||
          (each->isAbandoned && each->isAbandoned()))
        return true;
    return false;
  }

private:
  static inline thread_local const Deadline *innermost = nullptr;

  Clock::time_point end;
  std::function<bool()> isAbandoned;
  const Deadline *outer;
};

} // namespace statelift::serve
