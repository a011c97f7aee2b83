#include "Lowering/Proofs/Differences.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Guesses.h"
#include "Lowering/Rules/Operands.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::lowering {
namespace {

Lowered constant(Node &n) {
  auto value = dyn_cast_or_null<DenseElementsAttr>(n.attr("value"));
  require(value != nullptr, ErrorKind::DamagedFile, "it has no dense value");
  if (isa<DenseStringElementsAttr>(value))
    return Lowered::ofText(llvm::join(value.getRawStringData(), " "));
  if (value.isSplat() && value.size() > 1)
    return broadcastTo(n.emit.constant(toTensor(
                           value.resizeSplat(value.getType().clone(Dims())))),
                       value.getType().getShape());
  return n.emit.constant(toTensor(value));
}

/// Returns the shape of an input. A list or an optional counts as a scalar.
Sizes shapeOfInput(Node &n, int64_t index) {
  const Lowered &input = n.input(index);
  require(input.form != Lowered::Form::Text, ErrorKind::Unsupported,
          "strings are not supported");
  return input.shape;
}

Exprs shapes(Node &n) {
  Exprs results;
  for (int64_t i = 0; i < n.numInputs(); ++i)
    results.push_back(n.emit.vector(shapeOfInput(n, i), n.resultDType(i)));
  return results;
}

Expr reshapeRule(Node &n) {
  Sizes shape = n.sizes(1, kScalarOrVector);
  auto open = llvm::find(shape, -1);
  if (open != shape.end()) {
    // If the new shape has a zero, TensorFlow leaves zeros out of both
    // products, so that the -1 of an empty tensor can be inferred too.
    auto product = [&](const Sizes &sizes) {
      Sizes kept;
      llvm::copy_if(sizes, std::back_inserter(kept), [&](Size size) {
        return size != 0 || !llvm::is_contained(shape, 0);
      });
      return kept.product();
    };
    *open = 1;
    *open = product(n[0].sizes()) / product(shape);
  }
  return reshape(n[0], shape);
}

Expr squeezeRule(Node &n) {
  Shape dropped = n.intsAttr("squeeze_dims");
  for (int64_t &axis : dropped) {
    axis = n[0].axis(axis);
    require(n[0].extent(axis) == 1, "axis ", axis, " of the shape ",
            n[0].sizes(), " is not of size one");
  }
  Sizes shape = n[0].sizes().pick(hlo::otherDimensions(n[0].rank(), dropped));
  if (dropped.empty())
    llvm::erase(shape, 1);
  return reshape(n[0], shape);
}

Shape permutationOf(Node &n) { return n[0].axes(n.integers(1, kVector)); }

Expr tile(Node &n) {
  Sizes multiples = n.sizes(1, kVector);
  require(std::ssize(multiples) == n[0].rank(), "the multiples ", multiples,
          " do not fit the shape ", n[0].sizes());
  Sizes spread;
  Shape axes;
  Sizes tiled;
  for (auto [multiple, size] : llvm::zip(multiples, n[0].sizes())) {
    tiled.push_back(Sizes{multiple, size}.product());
    if (!multiple.is(1) && !size.is(1))
      spread.push_back(multiple);
    axes.push_back(std::ssize(spread));
    spread.push_back(size.is(1) ? multiple : size);
  }
  return reshape(broadcastInDim(n[0], spread, axes), tiled);
}

/// Returns the distance from an integer range's start to its limit. It is
/// negative if it does not fit an int64.
Size rangeDistance(Node &n, Size step) {
  bool isRising = step > 0;
  Expr low = n.scalar(isRising ? 0 : 1);
  Expr high = n.scalar(isRising ? 1 : 0);
  requireAtRunTime(low <= high, "a step of ", step, " never leads from ",
                   n.scalar(0), " to ", n.scalar(1));
  // A moving window such as range(i, i + 4) has a static length although its
  // ends are unknown. If its end wraps, the check above fails.
  if (std::optional<Size> known = constantDifference(low, high); known >= 0)
    return *known;
  Expr distance = select(
      low <= high, convert(high, DType::Int64) - convert(low, DType::Int64), 0);
  constexpr StringLiteral kWhat = "the distance from its start to its limit";
  if (low.isKnown() || high.isKnown())
    return knownSizes(distance, kWhat)[0];
  std::optional<Size> likely = likelyDifference(low, high);
  return guessSize(n, 0, distance, likely >= 0 ? likely : std::nullopt, kWhat);
}

Size integerRangeLength(Node &n) {
  Size step = n.size(2);
  require(step != 0, "its step is zero");
  Size distance = rangeDistance(n, step);
  if (distance >= 0 && step >= -INT32_MAX)
    return ceilDiv(distance, step > 0 ? step : -step);
  uint64_t length = llvm::divideCeil(static_cast<uint64_t>(distance.pin()),
                                     llvm::AbsoluteValue(step.pin()));
  return std::min<uint64_t>(length, INT64_MAX);
}

/// Returns the length of a range of floats that are whole numbers, as
/// the positions in a sequence are. It needs no floating arithmetic, and so may
/// be open.
std::optional<Size> wholeRangeLength(Node &n) {
  std::optional<Sizes> start = wholeNumbersIn(n.scalar(0));
  std::optional<Sizes> limit = wholeNumbersIn(n.scalar(1));
  std::optional<Sizes> step = wholeNumbersIn(n.scalar(2));
  if (!start || !limit || !step || step->front() == 0)
    return std::nullopt;
  Size sign = step->front() > 0 ? 1 : -1;
  Size distance = (limit->front() - start->front()) * sign;
  if (distance < 0)
    return std::nullopt;
  return ceilDiv(distance, step->front() * sign);
}

Size rangeLength(Node &n) {
  for (const Expr &input : n.inputs())
    require(input.rank() <= 1, "its start, limit and delta must be scalars");
  if (isInteger(n[0].dtype()))
    return integerRangeLength(n);
  if (std::optional<Size> length = wholeRangeLength(n))
    return *length;
  Expr span = n.scalar(1) - n.scalar(0);
  Expr isBackwards = select(n.scalar(2) > 0, span < 0, span > 0);
  Expr steps = select(isBackwards, -1, span / n.scalar(2));
  // NaN is no length either, and fails the comparison.
  Expr length = convert(select(steps < 0x1p62, ceil(steps), -1), DType::Int64);
  Size count = knownSizes(length, "its length")[0];
  require(count >= 0, "its step does not lead from its start to its limit");
  return count;
}

Expr oneHot(Node &n) {
  n.requireRanks({0, 0, 0}, 1);
  int64_t axis = n.intAttr("axis");
  Expr indices = expandDims(convert(n[0], DType::Int64), axis);
  Sizes shape = indices.sizes();
  shape[indices.axis(axis)] = n.size(1);
  return select(n.emit.iota(shape, indices.axis(axis), DType::Int64) == indices,
                n[2], n[3]);
}

/// Returns the axes over which each of two gradients must be summed to undo a
/// broadcast.
Exprs broadcastGradientArgs(Node &n) {
  std::array shapes{n.sizes(0, kVector), n.sizes(1, kVector)};
  Sizes both = broadcastShapes(shapes[0], shapes[1]);
  // TensorFlow also lists the axes on which both sizes are one. A sum over such
  // an axis changes nothing, so an export does not ask whether an open size is.
  auto areEqual = [&](const Sizes &a, const Sizes &b) {
    return n.emit.isExport() ? a.is(b) : a == b;
  };
  Exprs results;
  for (const Sizes &shape : shapes) {
    Sizes aligned =
        joinSizes({Sizes::filled(both.size() - shape.size(), 1), shape});
    Shape axes;
    for (int64_t axis = 0; axis < std::ssize(both); ++axis)
      if ((areEqual(aligned[axis], 1) || aligned[axis] != both[axis]) &&
          !areEqual(shapes[0], shapes[1]))
        axes.push_back(axis);
    results.push_back(n.emit.vector(axes, n.resultDType()));
  }
  return results;
}

Exprs concatOffset(Node &n) {
  n.requireRanks({0, 1});
  int64_t rank = n[1].size();
  int64_t axis = n.integer(0);
  require(-rank <= axis && axis < rank, "a tensor of rank ", rank,
          " has no axis ", axis);
  Expr isAxis = n.emit.iota(rank, 0) == (axis + rank) % rank;
  Exprs offsets;
  Expr offset = like(n[1], 0);
  for (const Expr &shape : n.inputs(1)) {
    requireShape("a list of sizes", shape.sizes(), rank);
    // To compare the sizes along the axis would record a guard.
    n.emit.check(select(isAxis, n[1], shape) == n[1],
                 "its inputs have sizes {} and {} along another axis",
                 {n[1], shape});
    offsets.push_back(std::exchange(offset, offset + select(isAxis, shape, 0)));
  }
  return offsets;
}

Expr invertPermutation(Node &n) {
  checkIndices(n[0], n[0].extent(0));
  Expr inverse = scatter(like(n[0], -1), expandDims(n[0], -1),
                         n.emit.iota(n[0].sizes(), 0, n[0].dtype()), replace);
  n.emit.check(inverse >= 0, "an index is repeated in the permutation");
  return inverse;
}

Expr linSpace(Node &n) {
  n.requireRanks({kScalar, kScalar, kScalar});
  Size count = n.size(2);
  require(count > 0, "its num is ", count, ", but must be positive");
  Expr places = n.emit.iota(count, 0, DType::Int64);
  Expr step = (n[1] - n[0]) / maxSize(count - 1, 1);
  return select(places == 0, n[0],
                select(places == count - 1, n[1],
                       n[0] + step * convert(places, step.dtype())));
}

} // namespace

void addShapeRules(RuleTable &ops) {
  ops.add("Const", Trait::CannotFail | Trait::PassesConstantStrings, constant);
  ops.add("NoOp", Trait::CannotFail, [](Node &) { return Exprs(); });
  ops.add("StopGradient PreventGradient Snapshot PlaceholderWithDefault "
          "GuaranteeConst DeepCopy",
          Trait::OnlyMovesElements, [](Node &n) {
            n.ignore({"message"});
            return n.input(0);
          });

  constexpr Trait kMeasures = Trait::OnlyMovesElements | Trait::ReadsOnlyShapes;
  ops.add("Shape ShapeN", kMeasures | Trait::CannotFail, shapes);
  ops.add("VariableShape", kMeasures | Trait::OnlyReadsResources, shapes);
  ops.add("Rank", kMeasures, [](Node &n) {
    return n.emit.scalar(std::ssize(shapeOfInput(n, 0)), DType::Int32);
  });
  ops.add("Size", kMeasures, [](Node &n) {
    return squeeze(n.emit.vector(shapeOfInput(n, 0).product(), n.resultDType()),
                   0);
  });
  ops.add("BroadcastArgs", [](Node &n) {
    return n.emit.vector(
        broadcastShapes(n.sizes(0, kVector), n.sizes(1, kVector)),
        n.resultDType());
  });
  ops.add("BroadcastGradientArgs", broadcastGradientArgs);
  ops.add("ConcatOffset", concatOffset);
  ops.add("InvertPermutation", invertPermutation);

  ops.add("Reshape", Trait::OnlyMovesElements, reshapeRule);
  ops.add("ExpandDims", Trait::OnlyMovesElements,
          [](Node &n) { return expandDims(n[0], n.integer(1)); });
  ops.add("Squeeze", Trait::OnlyMovesElements, squeezeRule);
  ops.add("Transpose", Trait::OnlyMovesElements,
          [](Node &n) { return transpose(n[0], permutationOf(n)); });
  ops.add("ConjugateTranspose",
          [](Node &n) { return transpose(conj(n[0]), permutationOf(n)); });
  ops.add("BroadcastTo", Trait::OnlyMovesElements,
          [](Node &n) { return broadcastTo(n[0], n.sizes(1, kVector)); });
  ops.add("Tile", Trait::OnlyMovesElements, tile);

  ops.add("Fill", Trait::OnlyMovesElements, [](Node &n) {
    n.requireRanks({kScalarOrVector, kScalarOrVector});
    return broadcastTo(n.scalar(1), n.sizes(0));
  });
  ops.add("OnesLike", Trait::ReadsOnlyShapes,
          [](Node &n) { return like(n[0], 1); });
  ops.add("Empty", [](Node &n) {
    n.ignore({"init"});
    return n.emit.zeros(n.sizes(0, kVector), n.resultDType());
  });
  ops.addWidened("Range", [](Node &n) {
    return n.scalar(0) +
           n.emit.iota(rangeLength(n), 0, n[0].dtype()) * n.scalar(2);
  });
  ops.addWidened("LinSpace", linSpace);
  ops.add("OneHot", Trait::OnlyMovesElements, oneHot);
}

} // namespace statelift::lowering
