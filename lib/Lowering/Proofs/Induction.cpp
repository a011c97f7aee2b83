// A scalar that is computed from the counters is piecewise linear in the
// iteration number. Within one segment of iterations it is a line: a first
// value and a step. A segment ends where a comparison changes its answer or a
// value would overflow its dtype, so a loop of any length has only a few.

#include "Lowering/Proofs/Induction.h"

#include "Dialect/TF/ControlFlow.h"
#include "Evaluator/SizeFolding.h"
#include "Lowering/Builder/Builder.h"
#include "Lowering/Proofs/Differences.h"
#include "mlir/IR/IRMapping.h"

namespace statelift::lowering {
namespace {

using namespace hlo;
/// This type holds the product of any two int64 values.
using Wide = __int128;

/// A nonlinear op, such as a remainder, ends a segment at every iteration. The
/// analysis then gives up after this many.
constexpr int kMaxSegments = 512;
constexpr int kMaxDepth = 64;
constexpr int64_t kMaxTableSize = 1024;

struct Line {
  Wide value;
  Wide step = 0;
};

bool isFollowed(Value value) {
  DType dtype = dtypeOf(value);
  return countOf(value).is(1) && (isSigned(dtype) || dtype == DType::Bool);
}

int64_t toInteger(Scalar number) {
  auto *flag = std::get_if<uint64_t>(&number);
  return flag ? static_cast<int64_t>(*flag) : std::get<int64_t>(number);
}

bool isFalse(Value flag) {
  std::optional<Sizes> known = sizesIn(flag);
  return known && known->is(0);
}

} // namespace

/// The iterations from `first` on. Each call of `lineOf` shortens `trips`, so
/// that all the lines returned so far hold throughout the segment.
class Induction::Segment {
public:
  Segment(const Induction &induction, int64_t first, int64_t end)
      : trips(end - first), induction(induction), first(first) {}

  std::optional<Line> lineOf(Value value, int depth = kMaxDepth) {
    if (auto found = lines.find(value); found != lines.end())
      return found->second;
    std::optional<Line> line = depth > 0 && isFollowed(value)
                                   ? follow(value, depth - 1)
                                   : std::nullopt;
    if (line && !keepWithin(*line, dtypeOf(value)))
      line.reset();
    return lines[value] = line;
  }

  int64_t trips;

private:
  /// Ends the segment before a non-negative line becomes negative.
  void keepNonNegative(Line line) {
    if (line.step < 0)
      trips = static_cast<int64_t>(
          std::min<Wide>(trips, line.value / -line.step + 1));
  }

  /// Ends the segment before the line's sign changes, where zero counts as a
  /// sign of its own.
  void keepSign(Line line) {
    Wide sign = line.value > 0 ? 1 : -1;
    if (line.value != 0)
      keepNonNegative({sign * line.value - 1, sign * line.step});
    else if (line.step != 0)
      trips = 1;
  }

  /// Ends the segment before the line overflows `dtype`. Returns false if its
  /// first value already does.
  bool keepWithin(Line &line, DType dtype) {
    Wide limit = Wide{1} << (8 * sizeOf(dtype) - 1);
    if (line.value < -limit || line.value >= limit)
      return false;
    keepNonNegative({line.value + limit, line.step});
    keepNonNegative({limit - 1 - line.value, -line.step});
    // A segment of one iteration never takes its step, which could otherwise
    // overflow in later products.
    if (trips == 1)
      line.step = 0;
    return true;
  }

  std::optional<Line> follow(Value value, int depth) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto found = induction.counters.find(argument.getArgNumber());
      if (argument.getOwner()->getParentOp() != induction.loop ||
          found == induction.counters.end())
        return std::nullopt;
      auto [start, step] = found->second;
      return Line{start + Wide{step} * first, step};
    }
    if (std::optional<int64_t> known = induction.integerOf(value))
      return Line{*known};
    Operation *op = value.getDefiningOp();
    if (isa<DynamicSliceOp>(op))
      return lookUp(op, depth);
    if (!isa<ElementwiseOp, ReshapeOp, BroadcastOp>(op) || isa<BitcastOp>(op))
      return std::nullopt;
    SmallVector<Line, 3> in;
    for (Value operand : op->getOperands()) {
      std::optional<Line> line = lineOf(operand, depth);
      if (!line)
        return std::nullopt;
      in.push_back(*line);
    }
    return apply(op, in);
  }

  /// Follows an element of a constant vector, as in a map over a range of
  /// starts. It is linear for as long as the elements that are read are evenly
  /// spaced.
  std::optional<Line> lookUp(Operation *slice, int depth) {
    std::optional<Line> index = slice->getNumOperands() == 2
                                    ? lineOf(slice->getOperand(1), depth)
                                    : std::nullopt;
    Tensor table = index ? induction.tableOf(slice->getOperand(0)) : Tensor();
    if (!table)
      return std::nullopt;
    auto onTrip = [&](int64_t trip) -> std::optional<Wide> {
      Wide place = index->value + index->step * trip;
      if (place < 0 || place >= table.size())
        return std::nullopt;
      return toInteger(table.get(static_cast<int64_t>(place)));
    };
    std::optional<Wide> start = onTrip(0);
    if (!start)
      return std::nullopt;
    Line line{*start, onTrip(1).value_or(*start) - *start};
    for (int64_t trip = 1; trip < trips && index->step != 0; ++trip)
      if (onTrip(trip) != line.value + line.step * trip)
        trips = trip;
    return line;
  }

  Line apply(Operation *op, ArrayRef<Line> in) {
    Line a = in.front();
    Line b = in.back();
    if (isa<ReshapeOp, BroadcastOp>(op))
      return a;
    if (isa<SelectOp>(op))
      return a.value != 0 ? in[1] : in[2];
    Line gap{a.value - b.value, a.step - b.step};
    if (isa<CompareOp, MinimumOp, MaximumOp>(op))
      keepSign(gap);
    if (isa<MinimumOp, MaximumOp>(op))
      return (gap.value < 0) == isa<MinimumOp>(op) ? a : b;
    if (dtypeOf(op->getResult(0)) != DType::Bool) {
      if (isa<ConvertOp>(op))
        return a;
      if (isa<AddOp>(op))
        return {a.value + b.value, a.step + b.step};
      if (isa<SubtractOp>(op))
        return gap;
      if (isa<NegateOp>(op))
        return {-a.value, -a.step};
      if (isa<MultiplyOp>(op) && (a.step == 0 || b.step == 0))
        return {a.value * b.value, a.step * b.value + a.value * b.step};
    }
    if (!isa<CompareOp>(op) && (a.step != 0 || b.step != 0))
      trips = 1;
    return {evaluateOnFirstTrip(op, in)};
  }

  static int64_t evaluateOnFirstTrip(Operation *op, ArrayRef<Line> in) {
    Tensors operands;
    for (auto [operand, line] : llvm::zip(op->getOperands(), in))
      operands.emplace_back(dtypeOf(operand), shapeOf(operand).vec())
          .set(0, static_cast<int64_t>(line.value));
    return toInteger(evaluate(op, operands).front().get(0));
  }

  const Induction &induction;
  int64_t first;
  DenseMap<Value, std::optional<Line>> lines;
};

SmallVector<Value> conjunctsOf(Value predicate) {
  SetVector<Value> found;
  found.insert(predicate);
  SmallVector<Value> terms;
  for (size_t next = 0; next != found.size(); ++next) {
    Value term = found[next];
    if (auto both = term.getDefiningOp<AndOp>()) {
      found.insert_range(both->getOperands());
      continue;
    }
    terms.push_back(term);
    // AutoGraph writes `a and b` as a branch, as for a loop with a break.
    auto branch = term.getDefiningOp<IfOp>();
    if (!branch)
      continue;
    auto yielded = [&](unsigned side) {
      return tf::yieldedBy(
          branch->getRegion(side))[cast<OpResult>(term).getResultNumber()];
    };
    if (yielded(1) == branch->getOperand(0) || isFalse(yielded(1)))
      found.insert_range(std::array{branch->getOperand(0), yielded(0)});
  }
  return terms;
}

Induction::Induction(Emitter &emit, WhileOp loop, const Known &starts,
                     Pinning pinning, std::optional<int64_t> limit)
    : maxTrips(limit), emit(emit), loop(loop), pinning(pinning) {
  for (auto [initial, current, next] :
       llvm::zip(loop.getInput(), loop.getBody().getArguments(),
                 tf::yieldedBy(loop.getBody()))) {
    if (!isSigned(dtypeOf(initial)) || !isFollowed(initial))
      continue;
    std::optional<Size> step =
        constantDifference(Expr(emit, current), Expr(emit, next));
    if (!step || (pinning == Pinning::Never && !step->isFixed()))
      continue;
    if (std::optional<int64_t> start =
            starts.contains(initial) ? starts.at(initial) : integerOf(initial))
      counters[current.getArgNumber()] = {*start, step->pin()};
  }
  for (Value term : conjunctsOf(tf::yieldedBy(loop.getCond()).front())) {
    std::optional<int64_t> trips =
        firstFailure(term, maxTrips.value_or(kEndless));
    if (!trips)
      undecidedTerms.push_back(term);
    else if (*trips != kEndless)
      maxTrips = trips;
  }
}

std::optional<int64_t> Induction::integerOf(Value value) const {
  if (pinning == Pinning::Never) {
    std::optional<Sizes> known = sizesIn(value);
    return known ? known->front().fixed() : std::nullopt;
  }
  std::optional<Tensor> known = Expr(emit, value).constant();
  return known ? std::optional(toInteger(known->get(0))) : std::nullopt;
}

Tensor Induction::tableOf(Value vector) const {
  if (!isSigned(dtypeOf(vector)))
    return {};
  if (DenseElementsAttr table = constantOf(vector))
    return toTensor(table);
  // A range of open length would be a constant if its length were fixed.
  BackwardSlice slice(vector);
  bool isRange = pinning == Pinning::AsNeeded && slice.inputs.empty() &&
                 llvm::all_of(slice.ops, [](Operation *op) {
                   return canEvaluate(op) && op->getNumRegions() == 0 &&
                          countOf(op->getResult(0)) <= kMaxTableSize;
                 });
  return isRange ? evaluateSlice(vector, slice) : Tensor();
}

std::optional<int64_t> Induction::valueAt(Value scalar, int64_t trip) const {
  std::optional<Line> line = Segment(*this, trip, trip + 1).lineOf(scalar);
  return line ? std::optional(static_cast<int64_t>(line->value)) : std::nullopt;
}

std::optional<int64_t> Induction::followWhile(
    Value scalar, int64_t trips,
    function_ref<bool(int64_t first, int64_t last)> shouldContinue) const {
  int64_t trip = 0;
  for (int count = 0; trip < trips; ++count) {
    Segment segment(*this, trip, trips);
    std::optional<Line> line = segment.lineOf(scalar);
    if (!line || count == kMaxSegments)
      return std::nullopt;
    // A segment ends before its line overflows the dtype, so both ends fit an
    // int64.
    Wide last = line->value + line->step * (segment.trips - 1);
    if (!shouldContinue(static_cast<int64_t>(line->value),
                        static_cast<int64_t>(last)))
      break;
    trip += segment.trips;
  }
  return trip;
}

std::optional<int64_t> Induction::firstFailure(Value condition,
                                               int64_t trips) const {
  return followWhile(condition, trips,
                     [](int64_t first, int64_t) { return first != 0; });
}

std::optional<int64_t> Induction::largest(Value scalar, int64_t trips) const {
  int64_t most = 0;
  auto raise = [&](int64_t first, int64_t last) {
    most = std::max({most, first, last});
    return true;
  };
  return followWhile(scalar, trips, raise) ? std::optional(most) : std::nullopt;
}

BlockArgument Induction::boundedCounter(Value term) const {
  auto compare = term.getDefiningOp<CompareOp>();
  if (!compare)
    return nullptr;
  Direction direction = compare.getComparisonDirection();
  if (direction == Direction::EQ || direction == Direction::NE)
    return nullptr;
  bool isLess = direction == Direction::LT || direction == Direction::LE;
  for (unsigned side : {0, 1}) {
    auto counter = dyn_cast<BlockArgument>(compare->getOperand(side));
    Value bound = compare->getOperand(1 - side);
    if (!counter || counter.getOwner()->getParentOp() != loop ||
        !counters.contains(counter.getArgNumber()) ||
        loop->isAncestor(bound.getParentRegion()->getParentOp()))
      continue;
    bool isRising = counters.at(counter.getArgNumber()).step > 0;
    if (isRising == (isLess == (side == 0)))
      return counter;
  }
  return nullptr;
}

Expr Induction::outlasts(int64_t trips) const {
  Expr all = emit.scalar(1.0, DType::Bool);
  for (Value term : undecidedTerms) {
    BlockArgument counter = boundedCounter(term);
    std::optional<int64_t> value =
        counter ? valueAt(counter, trips) : std::nullopt;
    if (!value)
      return {};
    IRMapping mapping;
    mapping.map(counter, like(Expr(emit, counter), *value).value());
    all = all &
          emit.finish(emit.builder.clone(*term.getDefiningOp(), mapping))[0];
  }
  return all;
}

Induction::Known Induction::stopAfter(int64_t trips) {
  Known starts;
  Operation &test = loop.getCond().front().back();
  OpBuilder::InsertionGuard guard(emit.builder);
  emit.builder.setInsertionPoint(&test);
  bool isStopped = false;
  for (auto [index, counter] : counters) {
    Expr current(emit, loop.getCond().getArgument(index));
    std::optional<int64_t> end = valueAt(current.value(), trips);
    if (!end)
      continue;
    starts[loop.getResult(index)] = *end;
    // A counter that has not wrapped reaches its end value in no earlier
    // iteration, so one such counter is enough to stop the loop.
    if (counter.step != 0 && !std::exchange(isStopped, true))
      test.setOperand(
          0, (Expr(emit, test.getOperand(0)) &
              reshape(counter.step > 0 ? current < *end : current > *end, {}))
                 .value());
  }
  require(isStopped, ErrorKind::Unsupported,
          "the counters of the loop overflow");
  return starts;
}

} // namespace statelift::lowering
