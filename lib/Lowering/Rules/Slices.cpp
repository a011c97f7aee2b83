#include "Lowering/Proofs/Differences.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Guesses.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Returns the sizes of a tf.Slice. One such as minimum(32, n - i) is the size
/// of a window, and is guessed.
Sizes sliceSizes(Node &n) {
  Sizes sizes;
  for (int64_t axis : allAxes(n[0])) {
    Expr size = at(n[2], axis);
    std::optional<Size> likely = likelyDifference(like(size, 0), size);
    if (!likely)
      return n.sizes(2);
    sizes.push_back(guessSize(
        n, axis, convert(size, DType::Int64),
        size.isKnown() ? likely : std::min(*likely, n[0].extent(axis)),
        text("the size of the slice along axis ", axis)));
  }
  return sizes;
}

Expr sliceRule(Node &n) {
  require(n[2].shape() == Shape{n[0].rank()} && n[1].shape() == n[2].shape(),
          "its begin and size do not fit the shape ", n[0].sizes());
  Sizes sizes = sliceSizes(n);
  Exprs starts;
  for (auto [size, limit] : llvm::zip(sizes, n[0].sizes())) {
    Expr start = convert(at(n[1], std::ssize(starts)), DType::Int64);
    require(size >= -1, "a slice cannot have the size ", size);
    if (size == -1) {
      Size known = knownSizes(start, "the start of a slice to the end")[0];
      size = limit - maxSize(minSize(known, limit), 0);
    }
    requireAtRunTime((start >= 0) & (start <= limit - size), "a slice of size ",
                     size, " from ", start, " runs off axis ",
                     Size(starts.size()), " of the shape ", n[0].sizes());
    starts.push_back(start);
  }
  return dynamicSlice(n[0], starts, sizes);
}

/// Returns the start of an XLA window along each axis. Unlike tf.Slice, XLA
/// moves a window that runs off an edge back inside, as StableHLO does.
Exprs windowStarts(Node &n, int64_t input, const Sizes &window) {
  requireShape("its indices", n[input].sizes(), {n[0].rank()});
  require(std::ssize(window) == n[0].rank() &&
              llvm::all_of(llvm::zip(window, n[0].sizes()),
                           [](auto pair) {
                             auto [size, limit] = pair;
                             return size >= 0 && size <= limit;
                           }),
          "a window of shape ", window, " does not fit the shape ",
          n[0].sizes());
  Exprs starts;
  for (int64_t axis : allAxes(n[0]))
    starts.push_back(at(n[input], axis));
  return starts;
}

Exprs split(const Expr &x, int64_t axis, Sizes sizes) {
  if (auto *rest = llvm::find(sizes, -1); rest != sizes.end())
    *rest = x.extent(axis) - 1 - llvm::sum_of(sizes);
  require(llvm::sum_of(sizes) == x.extent(axis), "axis ", axis,
          " of the shape ", x.sizes(), " cannot be split into ", sizes);
  Exprs pieces;
  Size start = 0;
  for (Size size : sizes) {
    pieces.push_back(sliceAxis(x, axis, start, start + size));
    start += size;
  }
  return pieces;
}

Exprs unpack(Node &n) {
  int64_t axis = n.intAttr("axis");
  Exprs items = split(n[0], axis, Sizes::filled(n.numResults(), 1));
  for (Expr &item : items)
    item = squeeze(item, axis);
  return items;
}

/// Returns the widths of the padding before and after each axis.
std::pair<Sizes, Sizes> paddingOf(Node &n) {
  require(n[1].shape() == Shape{n[0].rank(), 2}, "paddings of shape ",
          n[1].shape(), " do not fit the shape ", n[0].sizes());
  Sizes all = n.sizes(1);
  require(llvm::all_of(all, [](Size width) { return width >= 0; }),
          "the paddings ", all, " must not be negative");
  std::pair<Sizes, Sizes> widths;
  for (auto [index, width] : llvm::enumerate(all))
    (index % 2 ? widths.second : widths.first).push_back(width);
  return widths;
}

Expr padRule(Node &n) {
  auto [low, high] = paddingOf(n);
  return pad(n[0], n.numInputs() > 2 ? Term(n.scalar(2)) : Term(0), low, high);
}

/// Returns the distance from the edge at which the mirror image starts: 1 if
/// the edge element is not repeated, and otherwise 0.
int64_t mirrorOffset(Node &n) {
  return n.choice("mode", {"SYMMETRIC", "REFLECT"}) == 1;
}

/// Whether mirroring an axis of size `extent` is to be skipped. Only an empty
/// axis has no image of width zero, so only that needs a guard.
bool addsNothing(Size width, Size extent) {
  return extent == 0 ? width == 0 : width.is(0);
}

Expr mirrorPad(Node &n) {
  auto [low, high] = paddingOf(n);
  int64_t offset = mirrorOffset(n);
  Expr x = n[0];
  for (int64_t axis : allAxes(x)) {
    Size end = x.extent(axis) - offset;
    if (!addsNothing(low[axis] + high[axis], x.extent(axis)))
      x = concat({reverse(sliceAxis(x, axis, offset, offset + low[axis]), axis),
                  x, reverse(sliceAxis(x, axis, end - high[axis], end), axis)},
                 axis);
  }
  return x;
}

Expr mirrorPadGradient(Node &n) {
  auto [low, high] = paddingOf(n);
  int64_t offset = mirrorOffset(n);
  Expr x = n[0];
  for (int64_t axis : allAxes(x)) {
    if (addsNothing(low[axis] + high[axis], x.extent(axis)))
      continue;
    Exprs pieces = split(x, axis, {low[axis], -1, high[axis]});
    Size rest = pieces[1].extent(axis) - offset;
    x = pieces[1] +
        padAxis(reverse(pieces[0], axis), 0, axis, offset, rest - low[axis]) +
        padAxis(reverse(pieces[2], axis), 0, axis, rest - high[axis], offset);
  }
  return x;
}

Expr roll(Node &n) {
  Expr x = n[0];
  Expr shifts = convert(flatten(n[1]), DType::Int64);
  Shape axes = n.integers(2);
  require(std::ssize(axes) == shifts.size(), "it needs a shift for each axis");
  for (int64_t i = 0; i < shifts.size() && x.count() > 0; ++i) {
    Expr size = n.emit.number(x.extent(axes[i]), DType::Int64);
    Exprs starts(x.rank(), like(size, 0));
    starts[x.axis(axes[i])] = size - floorModulo(at(shifts, i), size);
    x = dynamicSlice(concat({x, x}, axes[i]), starts, x.sizes());
  }
  return x;
}

Expr reverseSequence(Node &n) {
  int64_t batch = n[0].axis(n.intAttr("batch_dim"));
  int64_t time = n[0].axis(n.intAttr("seq_dim"));
  Shape order =
      join({{batch, time}, hlo::otherDimensions(n[0].rank(), {batch, time})});
  Expr x = transpose(n[0], order);
  require(n[1].sizes() == x.sizes().takeFront(1),
          "it needs a length for each sequence");
  checkIndices(n[1], x.extent(1) + 1, "length");
  Expr lengths = expandDims(n[1], 1);
  Expr steps = n.emit.iota(x.sizes().takeFront(2), 1, lengths.dtype());
  x = take(x, select(steps < lengths, lengths - 1 - steps, steps), 1, 1);
  return transpose(x, inversePermutation(order));
}

} // namespace

void addSliceRules(RuleTable &ops) {
  ops.add("Slice", Trait::OnlyMovesElements, sliceRule);
  ops.add("XlaDynamicSlice", Trait::OnlyMovesElements, [](Node &n) {
    Sizes window = n.sizes(2, kVector);
    return dynamicSlice(n[0], windowStarts(n, 1, window), window);
  });
  ops.add("XlaDynamicUpdateSlice", Trait::OnlyMovesElements, [](Node &n) {
    return dynamicUpdate(n[0], n[1], windowStarts(n, 2, n[1].sizes()));
  });

  ops.add("Pack", Trait::OnlyMovesElements,
          [](Node &n) { return stack(n.inputs(), n.intAttr("axis")); });
  ops.add("Unpack", Trait::OnlyMovesElements, unpack);
  ops.add("Concat", Trait::OnlyMovesElements,
          [](Node &n) { return concat(n.inputs(1), n.integer(0)); });
  ops.add("ConcatV2", Trait::OnlyMovesElements,
          [](Node &n) { return concat(n.inputs(0, 1), n.integer(-1)); });
  ops.add("ParallelConcat", Trait::OnlyMovesElements,
          [](Node &n) { return concat(n.inputs(), 0); });
  ops.add("Split", Trait::OnlyMovesElements, [](Node &n) {
    int64_t count = std::max<int64_t>(n.numResults(), 1);
    return split(n[1], n.integer(0),
                 Sizes::filled(count, n[1].extent(n.integer(0)) / count));
  });
  ops.add("SplitV", Trait::OnlyMovesElements,
          [](Node &n) { return split(n[0], n.integer(2), n.sizes(1)); });

  ops.add("Pad PadV2", Trait::OnlyMovesElements, padRule);
  ops.add("MirrorPad", Trait::OnlyMovesElements, mirrorPad);
  ops.add("MirrorPadGrad", mirrorPadGradient);
  ops.add("ReverseV2", Trait::OnlyMovesElements,
          [](Node &n) { return reverse(n[0], n[0].axes(n.integers(1))); });
  ops.add("ReverseSequence", Trait::OnlyMovesElements, reverseSequence);
  ops.add("Roll", Trait::OnlyMovesElements, roll);
}

} // namespace statelift::lowering
