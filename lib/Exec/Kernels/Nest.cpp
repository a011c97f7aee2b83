#include "Exec/Kernels/Nest.h"

#include "Base/Arithmetic.h"

#include <algorithm>
#include <utility>

namespace statelift::exec {
namespace {

bool continues(const Axis &outer, const Axis &inner, int64_t Offsets::*array) {
  return outer.step.*array == inner.step.*array * inner.size;
}

} // namespace

Range Range::part(int64_t index, int64_t parts, int64_t size, int64_t unit) {
  int64_t units = divideRoundingUp(size, unit);
  return {units * index / parts * unit,
          std::min(units * (index + 1) / parts * unit, size)};
}

void Axes::add(Axis axis) {
  count *= axis.size;
  if (!axes.empty() && continues(axes.back(), axis, &Offsets::lhs) &&
      continues(axes.back(), axis, &Offsets::rhs) &&
      continues(axes.back(), axis, &Offsets::out)) {
    axis.size *= axes.back().size;
    axes.pop_back();
  }
  axes.push_back(axis);
}

bool Axes::isLinear(int64_t Offsets::*array) const {
  for (size_t i = 1; i < axes.size(); ++i)
    if (!continues(axes[i - 1], axes[i], array))
      return false;
  return true;
}

int64_t Axes::runIn(int64_t Offsets::*array) const {
  int64_t run = 1;
  for (auto axis = axes.rbegin();
       axis != axes.rend() && axis->step.*array == run; ++axis)
    run *= axis->size;
  return run;
}

Offsets Axes::at(int64_t index) const {
  Offsets sum;
  for (auto axis = axes.rbegin(); index > 0 && axis != axes.rend(); ++axis) {
    auto [size, step] = *axis;
    int64_t counter = index % size;
    index /= size;
    sum = {sum.lhs + counter * step.lhs, sum.rhs + counter * step.rhs,
           sum.out + counter * step.out};
  }
  return sum;
}

void Axes::list(int64_t Offsets::*array, int64_t first,
                std::span<int64_t> offsets) const {
  Axis inner = axes.empty() ? Axis{1} : axes.back();
  while (!offsets.empty()) {
    int64_t run =
        std::min(inner.size - first % inner.size, std::ssize(offsets));
    int64_t offset = at(first).*array;
    int64_t step = inner.step.*array;
    for (int64_t i = 0; i < run; ++i, offset += step)
      offsets[i] = offset;
    offsets = offsets.subspan(run);
    first += run;
  }
}

std::vector<int64_t> Axes::patternIn(int64_t Offsets::*array) const {
  std::vector<int64_t> pattern;
  int64_t size = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    size *= axes[i].size;
    if (i + 1 == axes.size() || !continues(axes[i], axes[i + 1], array))
      pattern.insert(pattern.end(),
                     {std::exchange(size, 1), axes[i].step.*array});
  }
  return pattern;
}

Matrices::Matrices(const Nest &nest) : start(nest.start) {
  std::vector<Axis> axes = nest.axes;
  std::erase_if(axes, [](const Axis &axis) { return axis.size == 1; });
  std::ranges::sort(axes, std::greater(), [](const Axis &axis) {
    return std::pair(axis.step.out, std::abs(axis.step.rhs));
  });
  auto summed =
      std::ranges::find_if(axes, [](Axis a) { return a.step.out == 0; });

  auto firstColumn = summed;
  for (int64_t width = 1; firstColumn != axes.begin(); --firstColumn) {
    auto [size, step] = firstColumn[-1];
    if (step.out != width)
      break;
    bool hasLanes = step.lhs == width && step.rhs == width;
    isLanewise |= hasLanes && width == 1;
    if (isLanewise ? !hasLanes : step.lhs != 0)
      break;
    width *= size;
  }

  // The other axes may come in any order, so they follow `lhs` through memory.
  if (!nest.ordersRowsByOut)
    std::ranges::sort(axes.begin(), firstColumn, std::greater(),
                      [](const Axis &axis) { return std::abs(axis.step.lhs); });
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    Axes &kind = axis >= summed        ? terms
                 : axis >= firstColumn ? columns
                 : axis->step.rhs == 0 ? rows
                                       : batch;
    kind.add(*axis);
  }
}

} // namespace statelift::exec
