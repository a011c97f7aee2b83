#include "Export/Native/SizeDomain.h"

#include "Sizes/SizeProgramBuilder.h"

#include <random>

namespace statelift::native {
namespace {

/// Each size is tried up to this, or to twice its sample.
constexpr int64_t kLeastReach = 1024;
/// Lengths, and sides of images.
constexpr int64_t kUsualSides[] = {512, 256, 224, 128, 64};
constexpr int64_t kUsualBatches[] = {8, 1};
constexpr int kScatteredDraws = 8192;
/// A scattered size has up to so many bits.
constexpr int kMaxScatteredBits = 14;
/// Far beyond this product of sizes, a plan's own tensors meet our limits.
constexpr double kMaxScatteredVolume = 1 << 22;

} // namespace

SizeDomain::SizeDomain() {
  SizeProgramBuilder builder;
  builder.addGuards();
  guards = std::move(builder.program);
  Sizes openSizes = SizeSpace::current().openSizes();
  samples = openSizes.samples();
  std::map<std::pair<int64_t, int64_t>, Axis> byFormula;
  for (auto [index, size] : llvm::enumerate(openSizes))
    if (!size.isFixed())
      byFormula[size.key()].push_back(index);
  llvm::append_range(axes, llvm::make_second_range(byFormula));
  if (axes.empty())
    return;

  Shape least = samples;
  for (const Axis &axis : axes) {
    int64_t size = 1;
    while (size < least[axis.front()] && !admits(moved(least, axis, size)))
      ++size;
    least = moved(least, axis, size);
  }
  std::vector<Shape> starts = usualSizes();
  llvm::append_range(probes, starts);
  llvm::erase_if(starts, [&](const Shape &sizes) { return !admits(sizes); });
  starts.resize(std::min(starts.size(), std::size(kUsualBatches)));
  starts.insert(starts.end(), {samples, least});
  addProbesAlongAxes(starts);
  addScatteredProbes();
}

std::vector<Shape> SizeDomain::usualSizes() const {
  std::vector<Shape> found;
  if (axes.empty())
    return found;
  for (int64_t side : kUsualSides) {
    Shape sizes = samples;
    for (const Axis &axis : axes)
      sizes = moved(sizes, axis, side);
    for (int64_t batch : kUsualBatches)
      found.push_back(moved(sizes, axes.front(), batch));
  }
  return found;
}

Shape SizeDomain::moved(Shape sizes, const Axis &axis, int64_t size) {
  for (size_t index : axis)
    sizes[index] = size;
  return sizes;
}

bool SizeDomain::admits(const Shape &sizes) const {
  std::vector<int64_t> registers;
  return guards.run(sizes, registers);
}

int64_t SizeDomain::reachOf(const Axis &axis) const {
  return std::max(kLeastReach, 2 * samples[axis.front()]);
}

// Code for the largest size in a gap is the likeliest to fill it.
void SizeDomain::addProbesAlongAxes(ArrayRef<Shape> starts) {
  for (const Shape &start : starts)
    for (const Axis &axis : axes)
      for (int64_t size = reachOf(axis); size > 0; --size)
        probes.push_back(moved(start, axis, size));
}

// Sizes are often copies of each other, since a model may ask that two products
// be equal, which no move along one axis keeps.
void SizeDomain::addScatteredProbes() {
  // With its fixed seed, a model always gives the same library.
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed)
  std::vector<Shape> drawn;
  for (int draw = 0; draw < kScatteredDraws; ++draw) {
    Shape sizes = samples;
    double volume = 1;
    for (auto [index, axis] : llvm::enumerate(axes)) {
      uint64_t most = uint64_t{2} << random() % kMaxScatteredBits;
      int64_t earlier = sizes[axes[random() % (index + 1)].front()];
      int64_t choices[] = {1, earlier, earlier,
                           static_cast<int64_t>(1 + random() % most)};
      int64_t size = choices[random() % std::size(choices)];
      sizes = moved(std::move(sizes), axis, size);
      volume *= static_cast<double>(size);
    }
    if (volume <= kMaxScatteredVolume)
      drawn.push_back(std::move(sizes));
  }
  // Code for a size of 1 serves no other, so those come last.
  std::ranges::sort(drawn, {}, [](const Shape &sizes) {
    return std::pair<int64_t, const Shape &>(llvm::count(sizes, 1), sizes);
  });
  llvm::append_range(probes, drawn);
}

std::optional<Shape> SizeDomain::nextGap(HasCode hasCode) {
  while (!probes.empty()) {
    Shape sizes = std::move(probes.front());
    probes.pop_front();
    if (admits(sizes) && !hasCode(sizes)) {
      addProbesAlongAxes(sizes);
      return sizes;
    }
  }
  return std::nullopt;
}

std::vector<Shape> SizeDomain::neighbours(HasCode hasCode) const {
  std::vector<Shape> found;
  auto add = [&](const Axis &axis, int64_t size) {
    Shape sizes = moved(samples, axis, size);
    if (hasCode(sizes))
      return false;
    found.push_back(std::move(sizes));
    return true;
  };
  // Another branch may lie on either side of the sample.
  for (const Axis &axis : axes) {
    int64_t sample = samples[axis.front()];
    for (int64_t size = sample - 1; size > 0 && !add(axis, size);)
      --size;
    for (int64_t size = sample + 1; size <= reachOf(axis) && !add(axis, size);)
      ++size;
  }
  for (const Axis &axis : axes)
    for (size_t broadcast : axis)
      add({broadcast}, 1);
  for (const Axis &axis : axes)
    add(axis, 0);
  return found;
}

std::vector<Shape> SizeDomain::emptied(ArrayRef<size_t> openSizes) const {
  std::vector<Shape> found;
  Shape allEmpty = samples;
  for (const Axis &axis : axes)
    if (std::ranges::find_first_of(axis, openSizes) != axis.end()) {
      found.push_back(moved(samples, axis, 0));
      allEmpty = moved(allEmpty, axis, 0);
    }
  found.push_back(allEmpty);
  return found;
}

} // namespace statelift::native
