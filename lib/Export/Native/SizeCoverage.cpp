#include "Export/Native/SizeCoverage.h"

#include "Sizes/SizeProgramBuilder.h"

namespace statelift::native {
namespace {

/// Each size is tried up to this, or to twice its sample.
constexpr int64_t kLeastReach = 1024;

} // namespace

auto SizeCoverage::currentRegion() -> Region {
  SizeProgramBuilder builder;
  builder.addGuards();
  return {std::move(builder.program),
          SizeSpace::current().openSizes().samples()};
}

Shape SizeCoverage::moved(Shape sizes, const Axis &axis, int64_t size) {
  for (size_t index : axis)
    sizes[index] = size;
  return sizes;
}

SizeCoverage::SizeCoverage() {
  std::map<std::pair<int64_t, int64_t>, Axis> byFormula;
  for (auto [index, size] : llvm::enumerate(SizeSpace::current().openSizes()))
    if (!size.isFixed())
      byFormula[size.key()].push_back(index);
  llvm::append_range(axes, llvm::make_second_range(byFormula));
}

SizeProgram SizeCoverage::cover() {
  return covered.emplace_back(currentRegion()).guards;
}

std::optional<Shape> SizeCoverage::findGap() const {
  std::vector<int64_t> registers;
  auto admits = [&](const Region &region, const Shape &sizes) {
    return region.guards.run(sizes, registers);
  };

  std::vector<Shape> starts;
  for (const Region &region : covered)
    starts.push_back(region.samples);
  Shape &least = starts.emplace_back(allowed.samples);
  for (const Axis &axis : axes) {
    int64_t size = 1;
    while (size < least[axis.front()] &&
           !admits(allowed, moved(least, axis, size)))
      ++size;
    least = moved(least, axis, size);
  }

  for (const Shape &start : starts)
    for (const Axis &axis : axes)
      // Code for the largest size in a gap is the likeliest to fill it.
      for (int64_t size =
               std::max(kLeastReach, 2 * allowed.samples[axis.front()]);
           size > 0; --size) {
        Shape sizes = moved(start, axis, size);
        auto hasCode = [&](const Region &region) {
          return admits(region, sizes);
        };
        if (llvm::none_of(covered, hasCode) && admits(allowed, sizes))
          return sizes;
      }
  return std::nullopt;
}

std::vector<Shape> SizeCoverage::emptied(ArrayRef<size_t> openSizes) const {
  std::vector<Shape> samples;
  for (const Axis &axis : axes)
    if (std::ranges::find_first_of(axis, openSizes) != axis.end())
      samples.push_back(moved(allowed.samples, axis, 0));
  return samples;
}

} // namespace statelift::native
