#include "Lowering/Proofs/LoopBounds.h"

#include "Dialect/TF/ControlFlow.h"
#include "Evaluator/SizeFolding.h"
#include "Lowering/Proofs/Differences.h"
#include "Lowering/Proofs/Induction.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

constexpr int kMaxDepth = 64;
/// Within these, no arithmetic on lines overflows an int64.
constexpr int64_t kMaxValue = int64_t{1} << 39;
constexpr int64_t kMaxFactor = int64_t{1} << 20;

bool isWithin(Size size, int64_t limit) {
  return -limit <= size.sample() && size.sample() <= limit;
}

bool isScalar(Value value) { return countOf(value).is(1); }

bool fits(Size size, Value model) {
  unsigned bits = 8 * sizeOf(dtypeOf(model));
  return llvm::minIntN(bits) <= size && size <= llvm::maxIntN(bits);
}

std::optional<Size> sizeIn(Value scalar) {
  std::optional<Sizes> known =
      isScalar(scalar) ? sizesIn(scalar) : std::nullopt;
  return known && isWithin(known->front(), kMaxValue)
             ? std::optional(known->front())
             : std::nullopt;
}

/// An ordering, as `low + gap <= high`.
struct Ordering {
  Value low, high;
  int64_t gap;
};

std::optional<Ordering> orderingOf(CompareOp op) {
  Direction direction = op.getComparisonDirection();
  if (direction == Direction::EQ || direction == Direction::NE)
    return std::nullopt;
  bool isLess = direction == Direction::LT || direction == Direction::LE;
  return Ordering{op->getOperand(isLess ? 0 : 1),
                  op->getOperand(isLess ? 1 : 0),
                  direction == Direction::LT || direction == Direction::GT};
}

} // namespace

LoopBounds::LoopBounds(Emitter &emit, WhileOp loop) : emit(emit), loop(loop) {
  for (auto [current, next] :
       llvm::zip(loop.getBody().getArguments(), tf::yieldedBy(loop.getBody())))
    if (isSigned(dtypeOf(current)) && isScalar(current))
      if (auto step = constantDifference({emit, current}, {emit, next}))
        steps[current.getArgNumber()] = *step;
  // The condition runs once more than the body, so no term may be followed with
  // what another shows of the body.
  SmallVector<Line> found;
  for (Value term : conjunctsOf(tf::yieldedBy(loop.getCond()).front()))
    if (std::optional<Line> slack = slackOf(term))
      found.push_back(*slack);
    else
      isExact &= holds(term);
  lines.clear();
  truths.clear();
  slacks = found;
  for (Line slack : slacks)
    maxTrips = minSize(maxTrips.value_or(slack.end()), slack.end());
  if (maxTrips)
    slacks.push_back({*maxTrips - 1, -1});
}

auto LoopBounds::slackOf(Value term) -> std::optional<Line> {
  auto op = term.getDefiningOp<CompareOp>();
  std::optional<Ordering> order = op ? orderingOf(op) : std::nullopt;
  if (!order)
    return std::nullopt;
  std::optional<Line> low = lineOf(order->low);
  std::optional<Line> high = lineOf(order->high);
  if (!low || !high)
    return std::nullopt;
  Line slack = *high - *low - Line{order->gap};
  if (!(-slack.step).isSurelyAtLeast(1))
    return std::nullopt;
  for (Line line : {*low, *high})
    if (!fits(line.first, order->low) ||
        !fits(line.at(slack.end()), order->low))
      return std::nullopt;
  return slack;
}

bool LoopBounds::isNonNegative(Line line) const {
  // The body runs only if each slack starts at zero or above.
  bool startsWell =
      line.first.isSurelyAtLeast(0) || llvm::any_of(slacks, [&](Line slack) {
        return line.first.isSurelyAtLeast(slack.first);
      });
  if (!startsWell || line.step.isSurelyAtLeast(0))
    return startsWell;
  return llvm::any_of(slacks, [&](Line slack) {
    Line excess = line - slack;
    return (excess.first.isSurelyAtLeast(0) &&
            excess.step.isSurelyAtLeast(0)) ||
           line.at(floorDiv(slack.first, -slack.step)).isSurelyAtLeast(0);
  });
}

auto LoopBounds::lineOf(Value value, Value index) -> std::optional<Line> {
  if (auto found = lines.find({value, index}); found != lines.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  bool isFollowed = depth <= kMaxDepth && isSigned(dtypeOf(value)) &&
                    (index || isScalar(value));
  std::optional<Line> line = isFollowed ? follow(value, index) : std::nullopt;
  if (line &&
      !(isWithin(line->first, kMaxValue) && isWithin(line->step, kMaxFactor)))
    line.reset();
  return lines[{value, index}] = line;
}

auto LoopBounds::unwrappedLineOf(Value value, Value index)
    -> std::optional<Line> {
  std::optional<Line> line = lineOf(value, index);
  if (!line || !fits(line->first, value))
    return std::nullopt;
  bool staysWithin =
      line->step.is(0) ||
      (maxTrips && fits(line->at(maxSize(*maxTrips - 1, 0)), value));
  return staysWithin ? line : std::nullopt;
}

auto LoopBounds::follow(Value value, Value index) -> std::optional<Line> {
  if (std::optional<Size> size = sizeIn(value))
    return Line{*size};
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    unsigned number = argument.getArgNumber();
    if (argument.getOwner()->getParentOp() != loop || !steps.contains(number))
      return std::nullopt;
    std::optional<Size> start = sizeIn(loop.getInput()[number]);
    return start ? std::optional(Line{*start, steps.at(number)}) : std::nullopt;
  }

  Operation *op = value.getDefiningOp();
  if (isa<IotaOp>(op))
    return index ? lineOf(index) : Line{0};
  if (isa<ReshapeOp, BroadcastOp>(op))
    return lineOf(op->getOperand(0));
  // A map over a range reads an element of a vector in each iteration.
  if (isa<DynamicSliceOp>(op) && !index && op->getNumOperands() == 2) {
    std::optional<Line> place = unwrappedLineOf(op->getOperand(1));
    bool isInside =
        place && isNonNegative(*place) &&
        isNonNegative(Line{countOf(op->getOperand(0)) - 1} - *place);
    return isInside ? lineOf(op->getOperand(0), op->getOperand(1))
                    : std::nullopt;
  }
  if (isa<ConvertOp>(op))
    return unwrappedLineOf(op->getOperand(0), index);
  if (isa<SelectOp>(op)) {
    std::optional<bool> choice = truthOf(op->getOperand(0));
    return choice ? lineOf(op->getOperand(*choice ? 1 : 2), index)
                  : std::nullopt;
  }
  if (!isa<AddOp, SubtractOp, MultiplyOp, MinimumOp, MaximumOp>(op))
    return std::nullopt;

  bool compares = isa<MinimumOp, MaximumOp>(op);
  auto operand = [&](unsigned side) {
    return compares ? unwrappedLineOf(op->getOperand(side), index)
                    : lineOf(op->getOperand(side), index);
  };
  std::optional<Line> a = operand(0);
  std::optional<Line> b = a ? operand(1) : std::nullopt;
  if (!a || !b)
    return std::nullopt;
  if (isa<AddOp, SubtractOp>(op))
    return isa<AddOp>(op) ? *a + *b : *a - *b;
  for (auto [x, y] : {std::pair(*a, *b), std::pair(*b, *a)}) {
    if (compares && isNonNegative(x - y))
      return isa<MaximumOp>(op) ? x : y;
    if (!compares && y.step.is(0) && isWithin(y.first, kMaxFactor))
      return Line{x.first * y.first, x.step * y.first};
  }
  return std::nullopt;
}

std::optional<bool> LoopBounds::truthOf(Value flag) {
  if (auto found = truths.find(flag); found != truths.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<bool> truth =
      depth <= kMaxDepth && isScalar(flag) ? decide(flag) : std::nullopt;
  return truths[flag] = truth;
}

std::optional<bool> LoopBounds::decide(Value flag) {
  if (std::optional<Size> known = sizeIn(flag))
    return known->is(1);
  Operation *op = flag.getDefiningOp();
  if (auto comparison = dyn_cast_if_present<CompareOp>(op))
    return compare(comparison);
  if (!isa_and_present<AndOp, OrOp, NotOp, ReshapeOp, BroadcastOp>(op))
    return std::nullopt;
  std::optional<bool> a = truthOf(op->getOperand(0));
  if (op->getNumOperands() == 1)
    return a && isa<NotOp>(op) ? !*a : a;
  std::optional<bool> b = truthOf(op->getOperand(1));
  bool decisive = isa<OrOp>(op);
  if (a == decisive || b == decisive)
    return decisive;
  return b ? a : std::nullopt;
}

std::optional<bool> LoopBounds::compare(CompareOp op) {
  std::optional<Ordering> order = orderingOf(op);
  std::optional<Line> low =
      unwrappedLineOf(order ? order->low : op->getOperand(0));
  std::optional<Line> high =
      unwrappedLineOf(order ? order->high : op->getOperand(1));
  if (!low || !high)
    return std::nullopt;
  auto isAhead = [&](Line a, Line b, int64_t gap) {
    return isNonNegative(a - b - Line{gap});
  };
  if (order && isAhead(*high, *low, order->gap))
    return true;
  if (order)
    return isAhead(*low, *high, 1 - order->gap) ? std::optional(false)
                                                : std::nullopt;
  bool asksIfEqual = op.getComparisonDirection() == Direction::EQ;
  if (isAhead(*high, *low, 0) && isAhead(*low, *high, 0))
    return asksIfEqual;
  if (isAhead(*high, *low, 1) || isAhead(*low, *high, 1))
    return !asksIfEqual;
  return std::nullopt;
}

std::optional<Size> LoopBounds::resultAt(unsigned index) {
  BlockArgument current = loop.getBody().getArgument(index);
  std::optional<Size> start = isSigned(dtypeOf(current))
                                  ? sizeIn(loop.getInput()[index])
                                  : std::nullopt;
  if (!isExact || !maxTrips || !start)
    return std::nullopt;
  std::optional<Line> line = lineOf(current);
  // The length of a list that grows by index is `max(length, index + 1)`.
  auto larger = tf::yieldedBy(loop.getBody())[index].getDefiningOp<MaximumOp>();
  if (larger && larger->getOperand(0) == current) {
    Value needed = larger->getOperand(1);
    std::optional<Size> step =
        constantDifference({emit, current}, {emit, needed});
    if (step && step->is(1))
      line = {*start, 1};
    else if (auto rising = unwrappedLineOf(needed);
             rising && rising->step.isSurelyAtLeast(0))
      return *maxTrips == 0 ? *start
                            : maxSize(*start, rising->at(*maxTrips - 1));
  }
  return line && fits(line->at(*maxTrips), current)
             ? std::optional(line->at(*maxTrips))
             : std::nullopt;
}

bool LoopBounds::followsFromCounters(Value value) const {
  return llvm::all_of(BackwardSlice(value).inputs, [&](BlockArgument input) {
    return input.getOwner()->getParentOp() == loop &&
           steps.contains(input.getArgNumber());
  });
}

} // namespace statelift::lowering
