// Sizes that fail a condition must not reach the ops, which would not refine or
// would read out of bounds. Such a call goes on with small stand-in sizes, to
// which its inputs are padded or cut. For any other call that changes nothing,
// and XLA folds it away.

#include "Export/DynamicForms.h"

#include "Dialect/Statelift/Ops.h"
#include "Export/OpenOps.h"
#include "Export/SizeValues.h"
#include "Inspect/SizeConditions.h"
#include "Transforms/Utils/Rewriting.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift {
namespace {

using namespace hlo;
using namespace lowering;

Type dynamicTypeOf(Value value) {
  Shape shape;
  for (Size size : sizesOf(value))
    shape.push_back(size.fixed().value_or(ShapedType::kDynamic));
  return RankedTensorType::get(
      shape, cast<TensorType>(value.getType()).getElementType());
}

/// Returns small values of the open sizes that pass every guard.
Shape standInSizes() {
  Sizes open = SizeSpace::current().openSizes();
  SizeProgramBuilder builder;
  builder.addGuards();
  Shape sizes = open.samples();
  std::vector<int64_t> registers;
  for (auto [index, size] : llvm::enumerate(open))
    for (int64_t less = 1; less < sizes[index] && !size.isFixed(); ++less) {
      Shape smaller = sizes;
      for (auto [other, value] : llvm::zip(open, smaller))
        value = other.is(size) ? less : value;
      if (builder.program.run(smaller, registers))
        sizes = smaller;
    }
  return sizes;
}

/// IREE 3.14 finds the range of each integer on the host. Where the byte size
/// of a loop's or a branch's result might overflow, it reads the next result
/// from the wrong place. Returns a bound on the open sizes that rules this out,
/// if there is such a result.
std::optional<int64_t> boundForControlFlow(func::FuncOp function) {
  constexpr int64_t kMaxCount = int64_t{1} << 54;
  SizeProgramBuilder builder;
  function.walk([&](Operation *op) {
    for (Value result : op->getResults())
      if (isRegionControlFlow(op) && isOpen(result))
        builder.program.guards.push_back(
            {builder.registerOf(countOf(result)), INT64_MIN, kMaxCount});
  });
  if (builder.program.guards.empty())
    return std::nullopt;
  Shape samples = SizeSpace::current().openSizes().samples();
  int64_t least = *llvm::max_element(samples);
  int64_t bound = int64_t{1} << 30;
  std::vector<int64_t> registers;
  while (bound / 2 >= least &&
         !builder.program.run(Shape(samples.size(), bound), registers))
    bound /= 2;
  return bound;
}

/// Returns 0 if `difference` compares so with zero, and otherwise 1. It keeps
/// to the arithmetic of SizeValues, since sizes depend on it.
Expr oneUnless(Direction direction, const Expr &difference) {
  Expr excess = direction == Direction::GE   ? max(0 - difference, 0)
                : direction == Direction::LE ? max(difference, 0)
                                             : max(difference, 0 - difference);
  return direction == Direction::NE ? 1 - min(excess, 1) : min(excess, 1);
}

class Rewriter {
public:
  Rewriter(func::FuncOp function, const OpenInputs &inputs,
           ArrayRef<Value> arguments)
      : function(function), inputs(inputs), arguments(arguments),
        emit(function.front()), builder(emit.builder) {}

  void run(Value error, std::vector<std::string> &errors) {
    function.walk([&](ConvolutionOp convolution) {
      builder.setInsertionPoint(convolution);
      if (!convolution.getPaddingValues().isFixed())
        padBeforehand(emit, convolution);
    });
    // It marks the end of the arithmetic on sizes.
    builder.setInsertionPointToStart(&function.front());
    Operation *start = emit.scalar(0.0, DType::Int32).value().getDefiningOp();
    builder.setInsertionPoint(start);

    std::optional<int64_t> bound =
        error ? boundForControlFlow(function) : std::nullopt;
    std::vector<SizeCondition> conditions = sizeConditions();
    for (size_t index = 0; bound && index != inputs.places.size(); ++index)
      conditions.push_back({index, 0, Direction::LE, *bound});

    SmallVector<Value> originals = detachInputs();
    Exprs open = measureInputs();
    SizeValues given(emit, start, open);
    Expr failed = testConditions(conditions, open, given, error, errors);
    Shape standIns = standInSizes();
    for (auto [size, standIn] : llvm::zip(open, standIns))
      size =
          clamp(size + failed * (standIn - size), 1, bound.value_or(INT32_MAX));
    sizes.emplace(emit, start, open);
    for (auto [input, original] : llvm::enumerate(originals))
      if (original)
        resize(input, original, standIns);

    SmallVector<Operation *> ops;
    for (Operation *op = start->getNextNode(); op; op = op->getNextNode())
      op->walk([&](Operation *inner) { ops.push_back(inner); });
    for (Operation *op : ops)
      rewrite(op);
    if (!error)
      resizeResults(given);
    start->erase();
    retype();
  }

private:
  /// Emits an op that our dialect lacks.
  Operation *create(StringRef name, TypeRange types, ValueRange operands,
                    ArrayRef<NamedAttribute> attributes = {}) {
    return builder.create(OperationState(emit.loc, text("stablehlo.", name),
                                         operands, types, attributes));
  }

  /// Gives each input with open sizes its declared type. Returns, for each such
  /// input, a placeholder of the old type that has taken over its uses.
  SmallVector<Value> detachInputs() {
    SmallVector<Value> originals(arguments.size());
    for (auto [input, axis] : inputs.places) {
      Value argument = arguments[input];
      if (originals[input])
        continue;
      originals[input] =
          OptimizationBarrierOp::create(builder, emit.loc, argument);
      argument.replaceAllUsesExcept(originals[input],
                                    originals[input].getDefiningOp());
      Shape shape = inputs.specs[input].shape.value_or(Shape());
      llvm::replace(shape, kOpenSize, ShapedType::kDynamic);
      argument.setType(RankedTensorType::get(
          shape, cast<TensorType>(argument.getType()).getElementType()));
    }
    return originals;
  }

  Exprs measureInputs() {
    Exprs open;
    for (auto [input, axis] : inputs.places) {
      Operation *size = create(
          "get_dimension_size", emit.type(DType::Int32, {}), arguments[input],
          {{"dimension",
            builder.getI64IntegerAttr(static_cast<int64_t>(axis))}});
      open.push_back(convert(Expr(emit, size->getResult(0)), DType::Int64));
    }
    return open;
  }

  /// Returns 1 if any fails, and otherwise 0.
  Expr testConditions(ArrayRef<SizeCondition> conditions, const Exprs &open,
                      SizeValues &given, Value error,
                      std::vector<std::string> &errors) {
    Expr code = emit.scalar(0.0, DType::Int64);
    Expr anyFails = code;
    for (const SizeCondition &condition : conditions) {
      Expr size = condition.openSize ? open[*condition.openSize]
                                     : given.scalar(condition.size);
      Expr fails =
          oneUnless(condition.direction, size - given.scalar(condition.bound));
      std::string message = "the sizes of the inputs must satisfy " +
                            condition.toString(inputs.names);
      if (error) {
        errors.push_back(message);
        code = code + (1 - anyFails) * fails * std::ssize(errors);
      } else {
        assertForJax(fails == 0, message);
      }
      anyFails = max(anyFails, fails);
    }
    if (error)
      error.replaceAllUsesWith(convert(code, DType::Int32).value());
    return anyFails;
  }

  /// JAX raises the message when it refines the shapes.
  void assertForJax(const Expr &holds, std::string message) {
    // It would take a brace for the start of a placeholder.
    llvm::replace(message, '{', '(');
    create("custom_call", {}, holds.value(),
           {{"call_target_name", builder.getStringAttr("shape_assertion")},
            {"error_message", builder.getStringAttr(message)},
            {"has_side_effect", builder.getBoolAttr(true)}});
  }

  Value zeroLike(Value value) {
    return emit.pack(emit.scalar(0.0, dtypeOf(value)));
  }

  /// Replaces `original` by the input, at the sizes that the call goes on with.
  void resize(size_t input, Value original, Dims standIns) {
    Value argument = arguments[input];
    if (!original.use_empty()) {
      Sizes shape = sizesOf(original);
      Shape zeros(shape.size());
      Shape room = zeros;
      for (auto [place, standIn] : llvm::zip(inputs.places, standIns))
        if (place.input == input)
          room[place.axis] = standIn;
      Value padded =
          PadOp::create(builder, emit.loc, argument.getType(), argument,
                        zeroLike(original), Sizes(zeros), Sizes(room), zeros);
      original.replaceAllUsesWith(
          create("real_dynamic_slice", original.getType(),
                 {padded, sizes->vector(zeros), sizes->vector(shape),
                  sizes->vector(Sizes::filled(shape.size(), 1))})
              ->getResult(0));
    }
    original.getDefiningOp()->erase();
  }

  /// JAX expects the results' sizes to follow from those that it has given, and
  /// would report a difference instead of the assertion that has failed.
  void resizeResults(SizeValues &given) {
    Operation &terminator = function.front().back();
    builder.setInsertionPoint(&terminator);
    for (OpOperand &result : terminator.getOpOperands()) {
      Sizes shape = sizesOf(result.get());
      if (shape.isFixed())
        continue;
      Value zeros = sizes->vector(Sizes::filled(shape.size()));
      Expr missing =
          Expr(emit, given.vector(shape)) - Expr(emit, sizes->vector(shape));
      result.set(create("dynamic_pad", result.get().getType(),
                        {result.get(), zeroLike(result.get()), zeros,
                         missing.value(), zeros})
                     ->getResult(0));
    }
  }

  void rewrite(Operation *op) {
    builder.setInsertionPoint(op);
    auto become = [&](StringRef name, ValueRange operands,
                      ArrayRef<NamedAttribute> attributes = {}) {
      op->replaceAllUsesWith(
          create(name, op->getResultTypes(), operands, attributes));
      op->erase();
    };
    auto shape = [&] { return sizes->vector(sizesOf(op->getResult(0))); };

    if (auto known = dyn_cast<SizesOp>(op)) {
      known.replaceAllUsesWith(elementsOf(known).value());
      known.erase();
    } else if (auto iota = dyn_cast<IotaOp>(op); iota && isOpen(iota)) {
      become("dynamic_iota", shape(),
             {{"iota_dimension", iota.getIotaDimensionAttr()}});
    } else if (auto cast = dyn_cast<BroadcastOp>(op); cast && isOpen(cast)) {
      become("dynamic_broadcast_in_dim", {cast.getOperand(), shape()},
             attributesOf(cast));
    } else if (isa<ReshapeOp>(op) && isOpen(op->getResult(0))) {
      become("dynamic_reshape", {op->getOperand(0), shape()});
    } else if (auto part = dyn_cast<SliceOp>(op);
               part && !(part.getStartIndices().isFixed() &&
                         part.getLimitIndices().isFixed())) {
      become("real_dynamic_slice",
             {part.getOperand(), sizes->vector(part.getStartIndices()),
              sizes->vector(part.getLimitIndices()),
              sizes->vector(part.getStrides())});
    } else if (auto window = dyn_cast<DynamicSliceOp>(op);
               window && isOpen(window)) {
      Expr starts = clampedStarts(window);
      become("real_dynamic_slice",
             {window.getOperand(), starts.value(),
              (starts + Expr(emit, shape())).value(),
              sizes->vector(Sizes::filled(rankOf(window), 1))});
    } else if (auto pad = dyn_cast<PadOp>(op);
               pad && !(pad.getEdgePaddingLow().isFixed() &&
                        pad.getEdgePaddingHigh().isFixed())) {
      become("dynamic_pad", {pad.getOperand(), pad.getPaddingValue(),
                             sizes->vector(pad.getEdgePaddingLow()),
                             sizes->vector(pad.getEdgePaddingHigh()),
                             sizes->vector(pad.getInteriorPadding())});
    } else if (auto gather = dyn_cast<GatherOp>(op);
               gather && !gather.getSliceSizes().isFixed()) {
      become("dynamic_gather",
             {gather.getOperand(), gather.getStartIndices(),
              sizes->vector(gather.getSliceSizes())},
             {{"dimension_numbers", gather.getDimensionNumbers()}});
    } else {
      decodeFixedSizes(op);
    }
  }

  /// IREE may fail on a concatenation of constants and sizes that is used as
  /// data, so each open element is selected into the fixed ones.
  Expr elementsOf(SizesOp known) {
    Sizes elements = known.getElements();
    if (rankOf(known) == 0)
      return convert(sizes->scalar(elements[0]), dtypeOf(known));
    Shape fixed;
    for (Size element : elements)
      fixed.push_back(element.fixed().value_or(0));
    Expr all = emit.vector(fixed, DType::Int64);
    for (auto [index, element] : llvm::enumerate(elements))
      if (!element.isFixed())
        all = select(emit.iota(all.sizes(), 0) == index, sizes->scalar(element),
                     all);
    return convert(reshape(all, sizesOf(known)), dtypeOf(known));
  }

  /// A size that a guard has fixed since the op was made still has the code of
  /// its formula.
  static void decodeFixedSizes(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([](ConvolutionOp convolution) {
          convolution.setPaddingAttr(
              DenseIntElementsAttr::get(convolution.getPadding().getType(),
                                        convolution.getPaddingValues().pin()));
        })
        .Case([](SliceOp part) {
          part.setStartIndices(part.getStartIndices());
          part.setLimitIndices(part.getLimitIndices());
        })
        .Case<DynamicSliceOp, GatherOp>(
            [](auto window) { window.setSliceSizes(window.getSliceSizes()); })
        .Case([](PadOp pad) {
          pad.setEdgePaddingLow(pad.getEdgePaddingLow());
          pad.setEdgePaddingHigh(pad.getEdgePaddingHigh());
        });
  }

  /// IREE must be told which dimensions are repeated.
  SmallVector<NamedAttribute> attributesOf(BroadcastOp broadcast) {
    Shape repeated;
    Shape kept;
    for (auto [axis, size, target] :
         llvm::enumerate(sizesOf(broadcast.getOperand()),
                         broadcast.getBroadcastDimensions()))
      (size.is(1) && !sizesOf(broadcast)[target].is(1) ? repeated : kept)
          .push_back(static_cast<int64_t>(axis));
    return {
        {"broadcast_dimensions", broadcast.getBroadcastDimensionsAttr()},
        {"known_expanding_dimensions", builder.getDenseI64ArrayAttr(repeated)},
        {"known_nonexpanding_dimensions", builder.getDenseI64ArrayAttr(kept)}};
  }

  /// Unlike dynamic_slice, real_dynamic_slice does not clamp.
  Expr clampedStarts(DynamicSliceOp window) {
    Exprs starts;
    for (auto [start, size, whole] :
         llvm::zip(window.getStartIndices(), window.getSliceSizes(),
                   sizesOf(window.getOperand())))
      starts.push_back(clamp(convert(Expr(emit, start), DType::Int64), 0,
                             sizes->scalar(whole - size)));
    return stack(starts, 0);
  }

  void retype() {
    auto retypeOne = [](Value value) {
      if (cast<RankedTensorType>(value.getType()).getEncoding())
        value.setType(dynamicTypeOf(value));
    };
    function.walk([&](Block *block) {
      llvm::for_each(block->getArguments(), retypeOne);
      for (Operation &op : *block) {
        llvm::for_each(op.getResults(), retypeOne);
        op.removeAttr(kFromSizes);
      }
    });
    Block &body = function.front();
    function.setFunctionType(builder.getFunctionType(
        body.getArgumentTypes(), body.back().getOperandTypes()));
  }

  func::FuncOp function;
  const OpenInputs &inputs;
  ArrayRef<Value> arguments;
  Emitter emit;
  OpBuilder &builder;
  /// The sizes that the call goes on with.
  std::optional<SizeValues> sizes;
};

} // namespace

void makeDynamic(func::FuncOp function, const OpenInputs &inputs,
                 ArrayRef<Value> arguments, Value error,
                 std::vector<std::string> &errors) {
  Rewriter(function, inputs, arguments).run(error, errors);
}

} // namespace statelift
