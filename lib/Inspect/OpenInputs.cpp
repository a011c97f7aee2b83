// A lowering answers each comparison of sizes from their samples. So made-up
// samples decide whether it succeeds, and which other sizes its code serves.
// They are found by trying:
//
// 1. Start from a few magnitudes in turn, with equal samples on like axes.
// 2. Where a node refuses the samples, solve one of the equalities that it has
//    found to be false, and try again.
// 3. If the best try has tied sizes together, start once more with all of them
//    different. Step 2 then ties only those that must be equal.

#include "Inspect/OpenInputs.h"

#include "Inspect/SizeConditions.h"
#include "Lowering/Builder/EngineExport.h"
#include "Lowering/Builder/KnownValues.h"
#include "Sizes/SizeProgramBuilder.h"

namespace statelift {
namespace {

/// The samples of leading axes and of the others. They have many divisors.
constexpr std::pair<int64_t, int64_t> kMagnitudes[] = {
    {12, 48}, {12, 240}, {240, 480}, {2, 4}, {2, 1920}, {7680, 7680}};
constexpr int kMaxRepairs = 16;
constexpr int64_t kLargestSolution = 1 << 16;

/// How much a try has restricted the sizes, worst kind first.
struct Cost {
  size_t pins = 0;
  /// Equalities and upper bounds, which few sizes pass. Ties count among them.
  int narrow = 0;
  int exclusions = 0;
  int ties = 0;

  bool isOnlyTies() const { return pins + exclusions == 0 && narrow == ties; }
  auto operator<=>(const Cost &) const = default;
};

Cost costOf(const OpenInputs &inputs) {
  // A window is smaller than this. A greater lower bound comes of large
  // samples.
  constexpr int64_t kLargestWindow = 1 << 16;
  Cost cost{.pins = inputs.pins().size()};
  for (const SizeCondition &condition : sizeConditions()) {
    if (condition.openSize && condition.bound.isFixed())
      continue;
    cost.ties += condition.openSize.has_value();
    if (condition.direction == hlo::Direction::NE)
      ++cost.exclusions;
    else if (condition.direction != hlo::Direction::GE ||
             condition.bound.sample() > kLargestWindow)
      ++cost.narrow;
  }
  return cost;
}

/// Returns the values of one open size for which a register holds `wanted`.
Shape solve(const SizeProgram &program, SizeProgram::Register checked,
            int64_t wanted, Shape sizes, size_t unknown) {
  std::vector<int64_t> registers;
  auto valueAt = [&](int64_t size) -> std::optional<int64_t> {
    sizes[unknown] = size;
    return program.run(sizes, registers) ? std::optional(registers[checked])
                                         : std::nullopt;
  };
  Shape solutions;
  if (llvm::all_equal({valueAt(1), valueAt(2), valueAt(kLargestSolution)}))
    return solutions;
  for (int64_t size = 1; size <= kLargestSolution; ++size)
    if (valueAt(size) == wanted)
      solutions.push_back(size);
  return solutions;
}

} // namespace

class OpenInputs::Search {
public:
  Search(OpenInputs &inputs, function_ref<void()> lower)
      : inputs(inputs), lower(lower) {}

  Samples run() && {
    for (auto [leading, other] : kMagnitudes) {
      Samples start;
      for (Place place : inputs.places)
        start.values.push_back(place.axis == 0 ? leading : other);
      tryFrom(start);
      if (bestCost && bestCost->isOnlyTies())
        break;
    }
    if (bestCost && bestCost->ties > 0) {
      Samples apart = best;
      for (auto [index, value] : llvm::enumerate(apart.values))
        value +=
            apart.forced.contains(index) ? 0 : kMagnitudes[0].first * index;
      tryFrom(apart);
    }
    return best;
  }

private:
  void tryFrom(std::optional<Samples> next) {
    if (tried.empty())
      best = *next;
    moved.clear();
    for (size_t left = kMaxRepairs + inputs.places.size();
         left != 0 && next && tried.insert(next->values).second; --left)
      next = attempt(*next);
  }

  /// Returns other samples to try, if these fail and can be repaired.
  std::optional<Samples> attempt(const Samples &samples) {
    SizeSpace space;
    inputs.samples = samples;
    inputs.addTo(space);
    try {
      lower();
    } catch (const lowering::NeedsArguments &) {
      // No samples can make up for a value, and these have come as far as any.
      best = samples;
      bestCost = Cost();
      return std::nullopt;
    } catch (const Error &error) {
      lowering::rethrowIfTransient(error);
      return repair(samples, error.what());
    }
    if (Cost cost = costOf(inputs); !bestCost || cost < *bestCost) {
      best = samples;
      bestCost = cost;
    }
    return std::nullopt;
  }

  /// A sample of 1 is the last resort, since it broadcasts to anything. A size
  /// that an earlier repair has moved is the last but one.
  std::optional<Samples> repair(const Samples &samples, StringRef failure) {
    SizeProgramBuilder builder;
    builder.addGuards();
    auto checks = std::exchange(builder.program.guards, {});
    std::vector<const Guard *> guards = SizeSpace::current().guards();

    // The key is whether the sample is 1, and whether it has been moved.
    std::map<std::pair<bool, bool>, std::pair<size_t, Samples>> repairs;
    size_t numGuards = 0;
    for (const SizeProgram::Guard &check : checks) {
      numGuards += !check.isNegated;
      if (!check.isNegated || !failure.contains(guards[numGuards - 1]->cause))
        continue;
      for (size_t index : llvm::reverse(llvm::seq(samples.values.size()))) {
        Shape solutions = solve(builder.program, check.checked, check.least,
                                samples.values, index);
        if (solutions.empty())
          continue;
        Samples next = samples;
        int64_t &value = next.values[index];
        value =
            *std::lower_bound(solutions.begin(), solutions.end() - 1, value);
        if (solutions.size() == 1)
          next.forced.insert(index);
        if (!tried.contains(next.values))
          repairs.try_emplace({value == 1, moved.contains(index)}, index, next);
      }
    }
    if (repairs.empty())
      return std::nullopt;
    auto [index, next] = repairs.begin()->second;
    moved.insert(index);
    return next;
  }

  OpenInputs &inputs;
  function_ref<void()> lower;
  std::set<Shape> tried;
  std::set<size_t> moved;
  Samples best;
  std::optional<Cost> bestCost;
};

OpenInputs::OpenInputs(std::vector<TensorSpec> inputs)
    : specs(std::move(inputs)) {
  for (auto [input, spec] : llvm::enumerate(specs))
    for (auto [axis, size] : llvm::enumerate(spec.shape.value_or(Shape())))
      if (size == kOpenSize) {
        places.push_back({input, axis});
        names.push_back(text(spec.name, ".shape[", axis, "]"));
      }
}

void OpenInputs::chooseSamples(function_ref<void()> lower) {
  if (!places.empty())
    samples = Search(*this, lower).run();
}

void OpenInputs::addTo(SizeSpace &space) const {
  // A library binds its sizes as the engine does.
  space.allowsFloats = lowering::EngineExport::isActive();
  for (int64_t sample : samples.values)
    if (sample == 0)
      space.addOpenSize(sample, /*least=*/0).pin();
    else
      space.addOpenSize(sample, /*least=*/1);
}

Sizes OpenInputs::sizesOf(size_t input) const {
  Sizes sizes = specs[input].shape.value_or(Shape());
  for (auto [place, size] : llvm::zip(places, SizeSpace::current().openSizes()))
    if (place.input == input)
      sizes[place.axis] = size;
  return sizes;
}

auto OpenInputs::pins() const -> std::vector<Pin> {
  // The first guards are those on the open sizes. Of several sizes that are
  // tied, only the first has the pin.
  std::vector<const Guard *> guards = SizeSpace::current().guards();
  std::vector<Pin> found;
  for (size_t index : llvm::seq(places.size()))
    if (const Guard &guard = *guards[index];
        guard.within.least == guard.within.most &&
        !samples.forced.contains(index))
      found.push_back({index, guard.cause});
  return found;
}

} // namespace statelift
