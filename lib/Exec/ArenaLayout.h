#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace statelift::exec {

/// A buffer in the arena, and the steps during which it is live.
struct Temporary {
  int64_t bytes = 0;
  int64_t firstStep = 0, lastStep = 0;
};

/// Gives each temporary an offset in the arena. They are placed in the order in
/// which they become live, each in the first gap that fits. That is quick
/// enough to be done again for each call's sizes.
///
/// A large one is centred on an earlier one if it can be. Threads share a
/// buffer out in order, so each then writes mostly where it wrote before, and
/// need not take those lines from another core's cache.
class ArenaLayout {
public:
  /// The temporaries must outlive the layout. Only their bytes may change.
  explicit ArenaLayout(std::span<const Temporary> temporaries);

  /// Places the temporaries by the bytes that they have now.
  void place();

  int64_t offsetOf(size_t temporary) const { return spans[temporary].start; }
  int64_t bytes() const { return total; }

private:
  struct Span {
    int64_t start, end;
  };

  Span take(int64_t bytes);
  Span takeLarge(int64_t bytes);
  /// Returns whether the span was free.
  bool tryToTake(Span wanted);
  void giveBack(Span span);

  std::span<const Temporary> temporaries;
  std::vector<size_t> byFirstStep, byLastStep;
  std::vector<Span> spans;
  /// They are in order, and the last one has no end.
  std::vector<Span> gaps;
  /// The middles of the latest large temporaries, with the newest last.
  std::vector<int64_t> centres;
  int64_t total = 0;
};

} // namespace statelift::exec
