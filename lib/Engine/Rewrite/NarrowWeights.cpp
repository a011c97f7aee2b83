#include "Engine/Rewrite/NarrowWeights.h"

#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;
using exec::Widening;
using library::ContractOp;

/// A smaller weight is cached in float32, as a derived value.
constexpr int64_t kMinNarrowElements = 1025;
/// The most values that a search for the sources of a weight visits.
constexpr size_t kMaxSearched = 64;
/// Rounding the left operand to bfloat16 must be repaid by this many columns,
/// and needs runs of so many terms. Rounding the right one in each call must be
/// repaid by rows.
constexpr int64_t kMinPairedColumns = 32;
constexpr int64_t kMinPairedRun = 16;
constexpr int64_t kMinPairedRows = 64;

/// Whether `value` is a weight, or will be cached as a derived value.
bool lasts(Value value) {
  SetVector<Value> found;
  found.insert(storageOf(value));
  int64_t sourceBytes = 0;
  for (size_t next = 0; next < found.size(); ++next) {
    if (isWeight(found[next])) {
      sourceBytes += typicalBytes(found[next]);
      continue;
    }
    Operation *op = found[next].getDefiningOp();
    if (!isa_and_present<ShapedOp, ConstantOp>(op) || mentionsOpenSize(op) ||
        op->getParentOfType<WhileOp>() || found.size() > kMaxSearched)
      return false;
    // What has grown is not cached.
    if (isa<ConvertOp>(op) &&
        typicalCount(found[next]) >= typicalCount(value) &&
        typicalBytes(op->getOperand(0)) < typicalBytes(value))
      return false;
    found.insert_range(op->getOperands());
  }
  return sourceBytes >= typicalBytes(value);
}

/// Returns the float16 or bfloat16 value that `value` is a cast of, or null.
Value halfBehind(Value value) {
  auto convert = storageOf(value).getDefiningOp<ConvertOp>();
  return convert && isHalf(dtypeOf(convert.getOperand()))
             ? storageOf(convert.getOperand())
             : nullptr;
}

/// Returns the narrowest dtype that is known to hold the left operand.
DType dtypeOfLhs(const Contract &contract) {
  Value lhs = contract.lhs;
  if (auto pad = lhs.getDefiningOp<PadOp>()) {
    DenseElementsAttr filler = constantOf(pad.getPaddingValue());
    if (filler && filler.getSplatValue<APFloat>().isZero())
      lhs = pad.getOperand();
  }
  Value half = halfBehind(lhs);
  return dtypeOf(half ? half : lhs);
}

/// Returns the half dtype that `result` is at once rounded to, or else its own.
DType dtypeOfUse(Value result) {
  while (result.hasOneUse() &&
         isa<ReshapeOp, TransposeOp>(*result.user_begin()))
    result = result.user_begin()->getResult(0);
  auto convert =
      result.hasOneUse() ? dyn_cast<ConvertOp>(*result.user_begin()) : nullptr;
  return dtypeOf(convert && isHalf(dtypeOf(convert)) ? convert : result);
}

/// Returns the distance in the right operand between the result's channels, if
/// each of its elements serves one channel and they come evenly spaced.
std::optional<int64_t> channelStride(const Contract &contract) {
  std::optional<int64_t> channels = contract.epilogue.channels.fixed();
  std::optional<int64_t> stride;
  for (auto [size, step] : contract.nests.front().axes)
    if (step.out.is(1) && !size.is(1))
      stride = step.rhs.fixed();
  if (!channels || stride.value_or(0) <= 0)
    return std::nullopt;
  int64_t period = *stride * *channels;
  for (const Nest &nest : contract.nests) {
    // The other loops must step over whole periods, or stay within a stride.
    int64_t least = typicalSize(nest.start.rhs) % period;
    int64_t most = least;
    for (auto [size, step] : nest.axes) {
      int64_t rhs = typicalSize(step.rhs);
      if (size.is(1))
        continue;
      if (!step.rhs.isFixed() || (rhs != 0 && !size.isFixed()))
        return std::nullopt;
      if (int64_t out = step.out.fixed().value_or(0);
          0 < out && out < *channels) {
        if (rhs != out * *stride)
          return std::nullopt;
      } else if (rhs % period != 0) {
        (rhs < 0 ? least : most) += rhs * (typicalSize(size) - 1);
      }
    }
    if (!nest.start.rhs.isFixed() || least < 0 || most >= *stride)
      return std::nullopt;
  }
  return stride;
}

/// An op that combines the weight with a splat or a broadcast.
struct Step {
  /// Returns an empty optional unless `op` is such an op.
  static std::optional<Step> of(Operation *op) {
    auto repeats = [](Value value) {
      DenseElementsAttr constant = constantOf(value);
      return constant ? constant.isSplat()
                      : isa_and_present<BroadcastOp>(value.getDefiningOp());
    };
    if (!isa<AddOp, SubtractOp, MultiplyOp, DivideOp>(op))
      return std::nullopt;
    Value weight = storageOf(op->getOperand(0));
    Value other = storageOf(op->getOperand(1));
    if (isa<AddOp, MultiplyOp>(op) && !repeats(other))
      std::swap(weight, other);
    return repeats(other) ? std::optional(Step{op, weight, other})
                          : std::nullopt;
  }

  /// Returns the dimensions of the broadcast along which it varies.
  Shape varyingDimensions() const {
    Shape varying;
    if (auto broadcast = operand.getDefiningOp<BroadcastOp>())
      for (auto [size, d] : llvm::zip(sizesOf(broadcast.getOperand()),
                                      broadcast.getBroadcastDimensions()))
        if (!size.is(1))
          varying.push_back(d);
    return varying;
  }

  /// Returns the first and the end of the operand's dimensions that are the
  /// channels, or an empty optional if it varies along others too.
  std::optional<std::pair<int64_t, int64_t>>
  channelDimensions(const Contract &contract) const {
    std::optional<int64_t> stride = channelStride(contract);
    Sizes shape = sizesOf(operand);
    auto firstOfLast = [&](Size count) {
      int64_t d = std::ssize(shape);
      while (d >= 0 && !shape.dropFront(d).product().is(count))
        --d;
      return d;
    };
    if (!stride)
      return std::nullopt;
    int64_t first = firstOfLast(*stride * contract.epilogue.channels);
    int64_t end = firstOfLast(*stride);
    if (first < 0 || llvm::any_of(
                         varyingDimensions(),
                         [&](int64_t d) { return d < first || d >= end; }))
      return std::nullopt;
    return std::pair(first, end);
  }

  bool isByChannel(const Contract &contract) const {
    return varyingDimensions().empty() || channelDimensions(contract);
  }

  /// Emits what is added, or multiplied by, for each channel in float32.
  Value emit(OpBuilder &builder, const Contract &contract) const;

  Operation *op;
  Value weight, operand;
};

Value emitSplat(OpBuilder &builder, Location loc, Size count, float value) {
  auto type = tensorType(builder.getContext(), DType::Float32, count);
  return ConstantOp::create(builder, loc, DenseElementsAttr::get(type, value));
}

Value Step::emit(OpBuilder &builder, const Contract &contract) const {
  Location loc = op->getLoc();
  Shape dimensions = varyingDimensions();
  Sizes period = contract.epilogue.channels;
  Sizes sizes = sizesOf(operand).pick(dimensions);
  if (auto range = channelDimensions(contract); range && !dimensions.empty()) {
    period = sizesOf(operand).takeFront(range->second).dropFront(range->first);
    for (int64_t &d : dimensions)
      d -= range->first;
  }
  auto type = tensorType(builder.getContext(), dtypeOf(operand), period);
  Value value;
  if (auto broadcast = operand.getDefiningOp<BroadcastOp>()) {
    value = emitReshape(builder, broadcast.getOperand(), sizes);
    if (!sizes.is(period) || !llvm::is_sorted(dimensions))
      value = BroadcastOp::create(builder, loc, type, value, dimensions);
  } else {
    value =
        ConstantOp::create(builder, loc, constantOf(operand).resizeSplat(type));
  }
  value = emitConvert(builder,
                      emitReshape(builder, value, contract.epilogue.channels),
                      DType::Float32);
  if (isa<SubtractOp>(op))
    return emitShaped<NegateOp>(builder, value);
  if (isa<DivideOp>(op))
    return DivideOp::create(
        builder, loc, value.getType(),
        emitSplat(builder, loc, contract.epilogue.channels, 1), value);
  return value;
}

/// A narrow value, and the steps that make it `(stored + shift) * scales +
/// offset`. One of 16 bits has no steps.
struct Stored {
  /// The steps may round to `rounding` too, which is then left out. That is for
  /// models that compute in that dtype.
  static std::optional<Stored> behind(Value widened, DType rounding);

  SmallVector<Step> steps() const {
    SmallVector<Step> all = scales;
    for (std::optional<Step> step : {shift, offset})
      if (step)
        all.push_back(*step);
    return all;
  }

  Value value;
  std::optional<Step> shift, offset;
  SmallVector<Step> scales;

private:
  /// Takes the steps from the last to the first.
  bool take(Step step) {
    if (shift)
      return false;
    if (isa<MultiplyOp, DivideOp>(step.op)) {
      scales.push_back(step);
      return isFloat(dtypeOf(step.operand));
    }
    (offset || !scales.empty() ? shift : offset) = step;
    return true;
  }
};

std::optional<Stored> Stored::behind(Value widened, DType rounding) {
  if (dtypeOf(widened) != DType::Float32 || !sizesOf(widened).isFixed() ||
      typicalCount(widened) < kMinNarrowElements)
    return std::nullopt;
  Stored stored;
  for (Value value = storageOf(widened);;) {
    DType dtype = dtypeOf(value);
    if (dtype == DType::Int8 || dtype == DType::UInt8) {
      stored.value = value;
      return stored;
    }
    Operation *op = value.getDefiningOp();
    if (!op ||
        !llvm::is_contained(
            {DType::Float32, rounding, DType::Int32, DType::Int64}, dtype))
      break;
    if (isa<ConvertOp>(op)) {
      value = storageOf(op->getOperand(0));
      if (isFloat(dtypeOf(value)) && !isFloat(dtype))
        break;
    } else if (std::optional<Step> step = Step::of(op);
               step && stored.take(*step)) {
      value = step->weight;
    } else {
      break;
    }
  }
  Stored half;
  half.value = halfBehind(widened);
  return half.value ? std::optional(half) : std::nullopt;
}

/// Narrow kernels multiply each element of the left operand by many columns.
bool hasColumns(const Contract &contract) {
  return contract.epilogue.channels.isFixed() &&
         llvm::all_of(contract.nests, [](const Nest &nest) {
           return llvm::any_of(nest.axes, [](Axis axis) {
             return axis.step.out.is(1) && axis.step.lhs.is(0) &&
                    axis.size.fixed() > 1;
           });
         });
}

/// Returns the narrow weight that the contraction can read, if there is one.
std::optional<Stored> narrowWeightOf(const Contract &contract, DType rounding) {
  if (dtypeOf(contract.rhs) != DType::Float32 || !hasColumns(contract))
    return std::nullopt;
  std::optional<Stored> stored = Stored::behind(contract.rhs, rounding);
  auto isByChannel = [&](Step step) { return step.isByChannel(contract); };
  return stored && lasts(stored->value) &&
                 llvm::all_of(stored->steps(), isByChannel)
             ? stored
             : std::nullopt;
}

/// Whether the processor's bfloat16 products would be faster.
bool gainsByPairs(const Contract &contract) {
  int64_t rows = 1;
  std::optional<Axis> innermostSum;
  auto distance = [](Axis axis) {
    return std::abs(typicalSize(axis.step.rhs));
  };
  for (Axis axis : contract.nests.front().axes) {
    if (axis.step.rhs.is(0))
      rows *= typicalSize(axis.size);
    else if (axis.step.out.is(0) && !axis.size.is(1) &&
             (!innermostSum || distance(axis) < distance(*innermostSum)))
      innermostSum = axis;
  }
  return dtypeOf(contract.rhs) == DType::Float32 && hasColumns(contract) &&
         typicalSize(contract.epilogue.channels) >= kMinPairedColumns &&
         innermostSum && innermostSum->step.lhs.is(1) &&
         typicalSize(innermostSum->size) >= kMinPairedRun &&
         (rows >= kMinPairedRows || hasLastingRhs(contract));
}

void setRhs(ContractOp op, Value rhs, Widening widening,
            SmallVector<Value> operands = {}) {
  llvm::append_range(operands, op.getExtras());
  op.getRhsMutable().set(rhs);
  op.getExtrasMutable().assign(operands);
  op.setWidening(kWideningNames[llvm::to_underlying(widening)]);
}

void dequantizeWithin(ContractOp op, const Contract &contract,
                      const Stored &stored) {
  OpBuilder builder(op);
  auto splat = [&](float value) {
    return emitSplat(builder, op.getLoc(), contract.epilogue.channels, value);
  };
  Value scale;
  for (Step step : stored.scales) {
    Value factor = step.emit(builder, contract);
    scale = scale ? MultiplyOp::create(builder, op.getLoc(), scale.getType(),
                                       scale, factor)
                  : factor;
  }
  if (!scale)
    scale = splat(1);
  if (!stored.shift && !stored.offset && dtypeOf(stored.value) == DType::Int8)
    return setRhs(op, stored.value, Widening::Scale, {scale});
  Value shift = stored.shift ? stored.shift->emit(builder, contract) : splat(0);
  if (!stored.offset)
    return setRhs(op, stored.value, Widening::Shift, {scale, shift});
  setRhs(op, stored.value, Widening::Affine,
         {scale, shift, stored.offset->emit(builder, contract)});
}

void narrow(ContractOp op, bool mayRound) {
  Contract contract = Contract::of(op);
  std::optional<Stored> stored = narrowWeightOf(contract, dtypeOfUse(op));
  if (stored && !isHalf(dtypeOf(stored->value)))
    return dequantizeWithin(op, contract, *stored);
  Value half = halfBehind(contract.rhs);
  // Products of two bfloat16s are exact, however they are made.
  bool isExact = half && dtypeOf(half) == DType::BFloat16 &&
                 dtypeOfLhs(contract) == DType::BFloat16;
  if ((mayRound || isExact) && gainsByPairs(contract)) {
    // Beside its source, the rounding is in no more loops than that.
    Value source = half ? half : contract.rhs;
    OpBuilder builder(op.getContext());
    builder.setInsertionPointAfterValue(source);
    setRhs(op, emitConvert(builder, source, DType::BFloat16), Widening::None);
  } else if (stored) {
    setRhs(op, stored->value, Widening::Cast);
  }
}

} // namespace

bool isWidenedWeight(Value value) {
  std::optional<Stored> stored = Stored::behind(value, DType::Float32);
  return stored && lasts(stored->value);
}

bool hasLastingRhs(const Contract &contract) {
  return lasts(contract.rhs) || narrowWeightOf(contract, dtypeOfLhs(contract));
}

void narrowContractions(func::FuncOp function) {
  bool mayRound = function->hasAttr(library::kBFloat16);
  SmallVector<ContractOp> calls;
  function.walk([&](ContractOp call) { calls.push_back(call); });
  for (ContractOp call : calls)
    narrow(call, mayRound);
  eraseDeadOps(function);
}

} // namespace statelift::engine
