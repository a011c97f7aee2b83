#include "Exec/ArenaLayout.h"

#include "Base/Arithmetic.h"

#include <algorithm>
#include <numeric>

namespace statelift::exec {
namespace {

constexpr int64_t kAlignment = 64;

std::vector<size_t> orderBy(std::span<const Temporary> temporaries,
                            int64_t Temporary::*step) {
  std::vector<size_t> order(temporaries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) {
    return std::pair(temporaries[index].*step, index);
  });
  return order;
}

} // namespace

ArenaLayout::ArenaLayout(std::span<const Temporary> temporaries)
    : temporaries(temporaries),
      byFirstStep(orderBy(temporaries, &Temporary::firstStep)),
      byLastStep(orderBy(temporaries, &Temporary::lastStep)),
      spans(temporaries.size()) {}

void ArenaLayout::place() {
  gaps.assign(1, {0, INT64_MAX});
  total = 0;
  auto dead = byLastStep.begin();
  for (size_t index : byFirstStep) {
    const Temporary &temporary = temporaries[index];
    for (; temporaries[*dead].lastStep < temporary.firstStep; ++dead)
      giveBack(spans[*dead]);
    spans[index] =
        take(divideRoundingUp(temporary.bytes, kAlignment) * kAlignment);
    total = std::max(total, spans[index].end);
  }
}

auto ArenaLayout::take(int64_t bytes) -> Span {
  auto gap = std::ranges::find_if(
      gaps, [&](Span span) { return span.end - span.start >= bytes; });
  Span taken{gap->start, gap->start + bytes};
  gap->start = taken.end;
  if (gap->start == gap->end)
    gaps.erase(gap);
  return taken;
}

void ArenaLayout::giveBack(Span span) {
  if (span.start == span.end)
    return;
  auto next = std::ranges::upper_bound(gaps, span.start, {}, &Span::start);
  if (next != gaps.begin() && next[-1].end == span.start) {
    span.start = next[-1].start;
    next = gaps.erase(next - 1);
  }
  if (next->start == span.end)
    next->start = span.start;
  else
    gaps.insert(next, span);
}

} // namespace statelift::exec
