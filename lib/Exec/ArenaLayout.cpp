#include "Exec/ArenaLayout.h"

#include "Base/Arithmetic.h"

#include <algorithm>
#include <numeric>

namespace statelift::exec {
namespace {

constexpr int64_t kAlignment = 64;
/// Threads seldom share a smaller buffer.
constexpr int64_t kMinLargeBytes = 32 << 10;
constexpr size_t kMaxCentres = 8;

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
  centres.clear();
  total = 0;
  auto dead = byLastStep.begin();
  for (size_t index : byFirstStep) {
    const Temporary &temporary = temporaries[index];
    for (; temporaries[*dead].lastStep < temporary.firstStep; ++dead)
      giveBack(spans[*dead]);
    int64_t bytes = divideRoundingUp(temporary.bytes, kAlignment) * kAlignment;
    spans[index] = bytes < kMinLargeBytes ? take(bytes) : takeLarge(bytes);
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

auto ArenaLayout::takeLarge(int64_t bytes) -> Span {
  int64_t half = bytes / 2 / kAlignment * kAlignment;
  for (auto centre = centres.end(); centre != centres.begin();) {
    int64_t start = *--centre - half;
    if (tryToTake({start, start + bytes})) {
      std::rotate(centre, centre + 1, centres.end());
      return {start, start + bytes};
    }
  }
  Span taken = take(bytes);
  if (centres.size() == kMaxCentres)
    centres.erase(centres.begin());
  centres.push_back(taken.start + half);
  return taken;
}

bool ArenaLayout::tryToTake(Span wanted) {
  auto gap = std::ranges::lower_bound(gaps, wanted.end, {}, &Span::end);
  Span before{gap->start, wanted.start};
  if (before.end < before.start)
    return false;
  gap->start = wanted.end;
  if (gap->start == gap->end)
    gap = gaps.erase(gap);
  if (before.start < before.end)
    gaps.insert(gap, before);
  return true;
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
