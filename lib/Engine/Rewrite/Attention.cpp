// Finds attention, however its heads are laid out, and makes it one op.
//
// The search starts at the division that ends a softmax. It goes back through
// the scaling and masking of the scores to the product that makes them, and on
// to the product that takes the weights. No value on the way may have another
// use. Each axis of the scores is then looked up in the two products' nests,
// which gives its stride in the queries, the keys, the values and the result.

#include "Engine/Rewrite/Attention.h"

#include "Engine/Rewrite/Broadcasts.h"
#include "Engine/Rewrite/Contract.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Engine/Rewrite/Views.h"

namespace statelift::engine {
namespace {

using namespace hlo;
using Step = exec::Attention::Step;
using AxisIndex = exec::Attention::Axis;
using ArrayIndex = exec::Attention::Array;

/// In the order of Step::Kind.
constexpr StringLiteral kStepNames[] = {"scale", "add", "multiply", "mask"};
constexpr StringLiteral kSoftmax = "softmax";

/// The kernel's lanes run along the queries.
constexpr int64_t kMinQueries = 8;
/// Smaller attention is left to generated loops, which a loop's routine can
/// hold.
constexpr int64_t kMinScores = 256;
constexpr size_t kMaxSteps = 8;

/// Whether `spread` has the `Combiner` of each row of `rows` all along that
/// row.
template <typename Combiner>
bool isReductionOfRows(Value spread, Value rows) {
  auto broadcast = spread.getDefiningOp<BroadcastOp>();
  if (!broadcast || !spread.hasOneUse() || !broadcast.getOperand().hasOneUse())
    return false;
  auto reduce = storageOf(broadcast.getOperand()).getDefiningOp<ReduceOp>();
  if (!reduce || !reduce->hasOneUse() || reduce.getInputs().size() != 1 ||
      reduce.getInputs()[0] != rows ||
      !reduce.getDimensions().equals({rankOf(rows) - 1}))
    return false;
  Sizes kept = Sizes::filled(rankOf(rows), 1);
  for (auto [size, d] : llvm::zip(sizesOf(broadcast.getOperand()),
                                  broadcast.getBroadcastDimensions()))
    kept[d] = size;
  Block &body = reduce.getBody().front();
  std::optional<APFloat> initial = uniformValue(reduce->getOperand(1));
  return kept.is(joinSizes({sizesOf(rows).dropBack(), 1})) &&
         llvm::is_sorted(broadcast.getBroadcastDimensions()) &&
         body.getOperations().size() == 2 && isa<Combiner>(body.front()) &&
         initial &&
         (std::is_same_v<Combiner, AddOp> ? initial->isZero()
                                          : initial->isNegInfinity());
}

/// Returns the operand of the softmax that `division` ends, or null.
Value logitsOf(DivideOp division) {
  Value powers = division->getOperand(0);
  auto exponential = powers.getDefiningOp<ExpOp>();
  if (!exponential || dtypeOf(powers) != DType::Float32 ||
      !powers.hasNUses(2) ||
      !isReductionOfRows<AddOp>(division->getOperand(1), powers))
    return nullptr;
  auto shift = exponential->getOperand(0).getDefiningOp<SubtractOp>();
  if (!shift || !shift->hasOneUse())
    return nullptr;
  Value logits = shift->getOperand(0);
  return logits.hasNUses(2) &&
                 isReductionOfRows<MaximumOp>(shift->getOperand(1), logits)
             ? logits
             : nullptr;
}

struct FoundStep {
  Step step;
  Value operand;
  /// Whether the step takes the negation of its operand.
  bool isNegated = false;
};

/// Matches the user of a score as a step.
std::optional<FoundStep> stepOf(OpOperand &score) {
  Operation *op = score.getOwner();
  unsigned index = score.getOperandNumber();
  auto numberAt = [&](unsigned operand) -> std::optional<float> {
    std::optional<APFloat> number = uniformValue(op->getOperand(operand));
    return number ? std::optional(number->convertToFloat()) : std::nullopt;
  };
  if (isa<SelectOp>(op) && index > 0 && numberAt(3 - index) &&
      sizesOf(op->getOperand(0)).is(sizesOf(score.get())))
    return {{{Step::Kind::Mask, *numberAt(3 - index)},
             op->getOperand(0),
             index == 2}};
  if (isa<MultiplyOp>(op) && numberAt(1 - index))
    return {{{Step::Kind::Scale, *numberAt(1 - index)}}};
  if (isa<DivideOp>(op) && index == 0 && numberAt(1) &&
      std::isnormal(1 / *numberAt(1)))
    return {{{Step::Kind::Scale, 1 / *numberAt(1)}}};
  if (isa<AddOp, MultiplyOp>(op))
    return {{{isa<AddOp>(op) ? Step::Kind::Add : Step::Kind::Multiply},
             op->getOperand(1 - index)}};
  if (isa<SubtractOp>(op) && index == 0)
    return {{{Step::Kind::Add}, op->getOperand(1), /*isNegated=*/true}};
  return std::nullopt;
}

/// Returns the product that `value` rearranges, if nothing else reads it.
DotGeneralOp productBehind(Value value) {
  for (Operation *op = value.getDefiningOp();
       isa_and_present<ReshapeOp, TransposeOp>(op) &&
       op->getOperand(0).hasOneUse();
       op = value.getDefiningOp())
    value = op->getOperand(0);
  return value.getDefiningOp<DotGeneralOp>();
}

/// Returns the steps of a run of `size` elements, `stride` apart in `array`, if
/// it lies along one of the nest's axes.
std::optional<Offsets> stepsAlong(const Nest &nest, Size Offsets::*array,
                                  Size size, Size stride) {
  for (auto [count, step] : nest.axes) {
    if ((step.*array).is(0))
      continue;
    std::optional<Size> times = exactQuotient(stride, step.*array);
    if (times && exactQuotient(count, *times * size))
      return Offsets{*times * step.lhs, *times * step.rhs, *times * step.out};
  }
  return std::nullopt;
}

/// Returns the only axis that takes no step in `array`.
std::optional<Axis> axisBeside(const Nest &nest, Size Offsets::*array) {
  auto axes = llvm::filter_to_vector(nest.axes, [&](const Axis &axis) {
    return (axis.step.*array).is(0) && !axis.size.is(1);
  });
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

void swapOperands(Contract &contract) {
  std::swap(contract.lhs, contract.rhs);
  Nest &nest = contract.nests[0];
  std::swap(nest.start.lhs, nest.start.rhs);
  for (Axis &axis : nest.axes)
    std::swap(axis.step.lhs, axis.step.rhs);
}

class Matcher {
public:
  void rewrite(DivideOp division) {
    Value logits = logitsOf(division);
    if (!logits || !findScores(logits))
      return;
    numBeforeSoftmax = steps.size();
    if (findWeighting(division) && findShape(logits) && findAxes())
      emit();
  }

private:
  /// Finds the first product, and the steps from it to `value`.
  bool findScores(Value value, size_t depth = 0) {
    scores = value;
    scoring = productBehind(value);
    if (scoring)
      return true;
    Operation *op = value.getDefiningOp();
    if (!op || depth == kMaxSteps)
      return false;
    for (OpOperand &use : op->getOpOperands()) {
      if (!use.get().hasOneUse() || dtypeOf(use.get()) != DType::Float32)
        continue;
      if (isa<ReshapeOp>(op))
        return findScores(use.get(), depth + 1);
      std::optional<FoundStep> step = stepOf(use);
      if (step && findScores(use.get(), depth + 1)) {
        steps.push_back(*step);
        return true;
      }
    }
    return false;
  }

  /// Finds the second product, and any step between `softmax` and it.
  bool findWeighting(Value softmax) {
    weights = softmax;
    for (Value value = softmax; value.hasOneUse();) {
      OpOperand &use = *value.use_begin();
      weighting = dyn_cast<DotGeneralOp>(use.getOwner());
      if (weighting) {
        weightsSide = use.getOperandNumber();
        return weighting->getBlock() == scoring->getBlock();
      }
      if (!isa<ReshapeOp, TransposeOp>(use.getOwner())) {
        std::optional<FoundStep> found = stepOf(use);
        if (!found || weights != softmax || storageOf(value) != softmax ||
            !(found->step.kind == Step::Kind::Multiply ||
              (found->step.kind == Step::Kind::Mask &&
               found->step.number == 0)))
          return false;
        steps.push_back(*found);
        weights = use.getOwner()->getResult(0);
      }
      value = use.getOwner()->getResult(0);
    }
    return false;
  }

  /// The scores may be reshaped between steps, as long as their rows stay. They
  /// are taken to have the shape of the steps' operands.
  bool findShape(Value logits) {
    auto operands = llvm::make_filter_range(
        steps, [](const FoundStep &found) { return found.operand; });
    shape = sizesOf(operands.empty() ? logits : operands.begin()->operand);
    return !shape.empty() && shape.back().is(sizesOf(logits).back()) &&
           !shape.back().is(1) && typicalCount(shape) >= kMinScores &&
           countOf(scores) > 0 && countOf(weighting) > 0 &&
           countOf(scoring.getLhs()) > 0 &&
           llvm::all_of(operands, [&](const FoundStep &found) {
             return sizesOf(found.operand).is(shape);
           });
  }

  /// Afterwards the left operands of the products are the queries and the
  /// weights.
  bool findAxes() {
    first = describe(scoring);
    second = describe(weighting);
    if (weightsSide == 1)
      swapOperands(second);
    View view = View::of(scores, shape);
    if (view.storage != scoring || second.lhs != weights)
      return false;
    std::optional<Offsets> key = stepsAlong(first.nests[0], &Offsets::out,
                                            shape.back(), view.strides.back());
    if (key && key->rhs.is(0))
      swapOperands(first);
    std::optional<Axis> depth = axisBeside(first.nests[0], &Offsets::out);
    std::optional<Axis> width = axisBeside(second.nests[0], &Offsets::lhs);
    if (!depth || !width)
      return false;

    axes.resize(AxisIndex::FirstOfBatch);
    axes[AxisIndex::Depth] = {depth->size, {depth->step.lhs, depth->step.rhs}};
    axes[AxisIndex::Width] = {width->size,
                              {0, 0, width->step.rhs, width->step.out}};
    Sizes strides = shape.rowMajorStrides();
    for (int64_t d = std::ssize(shape) - 1; d >= 0; --d) {
      if (shape[d].is(1))
        continue;
      auto a =
          stepsAlong(first.nests[0], &Offsets::out, shape[d], view.strides[d]);
      auto b = stepsAlong(second.nests[0], &Offsets::lhs, shape[d], strides[d]);
      if (!a || !b || !addAxis({shape[d], {a->lhs, a->rhs, b->rhs, b->out}, d}))
        return false;
    }
    return axes[AxisIndex::Query].dimension >= 0 &&
           typicalSize(axes[AxisIndex::Query].size) >= kMinQueries;
  }

  struct FoundAxis {
    Size size;
    /// In the order of exec::Attention::Array.
    std::array<Size, ArrayIndex::FirstOfSteps> strides;
    /// Its dimension in the scores, if it has one.
    int64_t dimension = -1;
  };

  /// Takes the dimensions from the last on. The second product must sum over
  /// the keys alone.
  bool addAxis(const FoundAxis &axis) {
    auto lacks = [&](ArrayIndex array) { return axis.strides[array].is(0); };
    if (axis.dimension == std::ssize(shape) - 1) {
      axes[AxisIndex::Key] = axis;
      return lacks(ArrayIndex::Queries) && lacks(ArrayIndex::Result);
    }
    FoundAxis &query = axes[AxisIndex::Query];
    if (lacks(ArrayIndex::Keys) && lacks(ArrayIndex::Values) &&
        query.dimension < 0)
      query = axis;
    else
      axes.insert(axes.begin() + AxisIndex::FirstOfBatch, axis);
    return !lacks(ArrayIndex::Result);
  }

  /// Emits the distinct elements of a step's operand as floats, with the
  /// queries last, and appends their layout.
  Value emitExtra(OpBuilder &builder, const FoundStep &found, Sizes &layouts) {
    Sizes distinct = distinctSizes(found.operand);
    Value extra = emitCorner(builder, found.operand, distinct);
    bool isMask = found.step.kind == Step::Kind::Mask;
    if (found.isNegated)
      extra = isMask ? emitShaped<NotOp>(builder, extra)
                     : emitShaped<NegateOp>(builder, extra);
    if (isMask)
      extra = ConvertOp::create(
          builder, extra.getLoc(),
          tensorType(builder.getContext(), DType::Float32, distinct), extra);
    int64_t query = axes[AxisIndex::Query].dimension;
    Shape order = otherDimensions(distinct.size(), query);
    order.insert(distinct[query].is(1) ? order.begin() + query : order.end(),
                 query);
    if (!llvm::is_sorted(order))
      extra = emitShaped<TransposeOp>(builder, extra, order);

    Sizes strides = Sizes::filled(distinct.size());
    for (auto [d, stride] : llvm::zip(order, sizesOf(extra).rowMajorStrides()))
      strides[d] = distinct[d].is(1) ? 0 : stride;
    layouts.push_back(0);
    for (const FoundAxis &axis : axes)
      layouts.push_back(axis.dimension < 0 ? 0 : strides[axis.dimension]);
    return extra;
  }

  void emit() {
    Sizes sizes;
    for (const FoundAxis &axis : axes)
      sizes.push_back(axis.size);
    Sizes layouts;
    Sizes starts{first.nests[0].start.lhs, first.nests[0].start.rhs,
                 second.nests[0].start.rhs, 0};
    for (auto [array, start] : llvm::enumerate(starts)) {
      layouts.push_back(start);
      for (const FoundAxis &axis : axes)
        layouts.push_back(axis.strides[array]);
    }

    OpBuilder builder(weighting);
    SmallVector<Value> extras;
    SmallVector<StringRef> names;
    SmallVector<float> numbers;
    for (const FoundStep &found : steps) {
      names.push_back(kStepNames[llvm::to_underlying(found.step.kind)]);
      if (found.step.hasNumber())
        numbers.push_back(found.step.number);
      if (found.operand)
        extras.push_back(emitExtra(builder, found, layouts));
    }
    names.insert(names.begin() + numBeforeSoftmax, kSoftmax);
    weighting.replaceAllUsesWith(
        library::AttendOp::create(
            builder, weighting.getLoc(), weighting.getType(), first.lhs,
            first.rhs, second.rhs, extras, encodeSizes(sizes),
            encodeSizes(layouts), builder.getStrArrayAttr(names), numbers)
            .getResult());
  }

  DotGeneralOp scoring, weighting;
  /// The scores before any step, and the weights after all.
  Value scores, weights;
  /// Which operand of the second product the weights are.
  unsigned weightsSide = 0;
  SmallVector<FoundStep> steps;
  size_t numBeforeSoftmax = 0;
  /// The shape of the scores, whose last dimension is the keys.
  Sizes shape;
  Contract first, second;
  /// In the order of exec::Attention::Axis.
  SmallVector<FoundAxis> axes;
};

} // namespace

void formAttention(func::FuncOp function) {
  SmallVector<DivideOp> divisions;
  function.walk([&](DivideOp op) { divisions.push_back(op); });
  for (DivideOp division : divisions)
    Matcher().rewrite(division);
  eraseDeadOps(function);
}

exec::Attention parametersOf(library::AttendOp op) {
  exec::Attention attention{op.getSizes()};
  size_t numAxes = attention.sizes.size();
  for (ArrayRef<int64_t> rest = op.getLayouts(); !rest.empty();
       rest = rest.drop_front(numAxes + 1))
    attention.layouts.push_back({rest[0], rest.slice(1, numAxes)});
  ArrayRef<float> numbers = op.getNumbers();
  for (StringRef name : op.getSteps().getAsValueRange<StringAttr>()) {
    if (name == kSoftmax) {
      attention.numBeforeSoftmax = attention.steps.size();
      continue;
    }
    Step &step = attention.steps.emplace_back(
        static_cast<Step::Kind>(llvm::find(kStepNames, name) - kStepNames));
    if (step.hasNumber())
      step.number = numbers.consume_front();
  }
  return attention;
}

} // namespace statelift::engine
