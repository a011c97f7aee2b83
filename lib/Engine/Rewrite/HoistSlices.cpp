// Computes only the part of a value that is read. A classifier reads one token
// of its encoder's last layer, a language model the logits of the last token,
// and a strided 1x1 convolution one pixel in four.
//
// The ops are visited from last to first. If all uses of a result read the same
// part of it, the op is replaced by one that computes just that part, from
// slices of its operands. Those slices are then the uses of earlier ops.

#include "Engine/Rewrite/Contract.h"
#include "Engine/Rewrite/NarrowWeights.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// A slice may cost a copy, so it must leave out much of the work.
constexpr int64_t kMinShrinking = 2;

/// Evenly spaced indices along one dimension. A single one has a stride of one.
struct Indices {
  bool is(const Indices &other) const {
    return start.is(other.start) && count.is(other.count) &&
           stride == other.stride;
  }
  bool areAllOf(Size size) const { return is({0, size}); }
  Size end() const { return start + (count - 1) * stride + 1; }

  Size start, count;
  int64_t stride = 1;
};

/// A part of a value has some indices along each dimension.
using Part = SmallVector<Indices, 4>;

Part wholeOf(Value value) {
  return llvm::map_to_vector<4>(sizesOf(value),
                                [](Size size) { return Indices{0, size}; });
}

bool areSame(const Part &a, const Part &b) {
  return llvm::equal(a, b, std::mem_fn(&Indices::is));
}

Sizes shapeOf(const Part &part) {
  return llvm::map_to_vector(part, std::mem_fn(&Indices::count));
}

TensorType typeOf(Value value, const Part &part) {
  return tensorType(value.getContext(), dtypeOf(value), shapeOf(part));
}

Part partOf(SliceOp slice) {
  Part part;
  for (auto [start, count, stride] :
       llvm::zip(slice.getStartIndices(), sizesOf(slice), slice.getStrides()))
    // A stride that is never taken may be large enough to overflow.
    part.push_back({start, count, count.is(1) ? 1 : stride});
  return part;
}

/// The formulas of a strided slice may not give back an open count.
bool hasFixedStrides(const Part &part) {
  return llvm::all_of(part, [](const Indices &indices) {
    return indices.stride == 1 ||
           (indices.start.isFixed() && indices.count.isFixed());
  });
}

/// Whether each output of the convolution reads one pixel of its input.
bool isPointwise(ConvolutionOp op) {
  return sizesOf(op.getRhs()).dropBack(2).product().is(1) &&
         areZeros(op.getPaddingValues()) &&
         llvm::all_of(op.getLhsDilation(), [](int64_t d) { return d == 1; });
}

Part partReadBy(OpOperand &use) {
  if (auto slice = dyn_cast<SliceOp>(use.getOwner()))
    return partOf(slice);
  Part part = wholeOf(use.get());
  if (auto convolution = dyn_cast<ConvolutionOp>(use.getOwner());
      convolution && use.getOperandNumber() == 0 && isPointwise(convolution))
    for (auto [d, stride] : llvm::enumerate(convolution.getWindowStrides()))
      if (Size count = sizesOf(convolution)[d + 1]; stride > 1)
        part[d + 1] = {0, count, count.is(1) ? 1 : stride};
  return part;
}

/// Gives a use the part that `partReadBy` found it to read.
void givePart(OpOperand &use, Value part) {
  if (auto convolution = dyn_cast<ConvolutionOp>(use.getOwner())) {
    use.set(part);
    convolution.setWindowStrides(
        Shape(convolution.getWindowStrides().size(), 1));
  } else {
    use.getOwner()->getResult(0).replaceAllUsesWith(part);
    use.getOwner()->erase();
  }
}

/// Returns the same elements as a part of `source`, which is a reshape of the
/// value. Each dimension that is cut must be one of `source` too.
std::optional<Part> beforeReshape(Value value, const Part &part, Value source) {
  Sizes from = sizesOf(source);
  Sizes to = sizesOf(value);
  Part earlier = wholeOf(source);
  for (auto [d, indices] : llvm::enumerate(part)) {
    if (indices.areAllOf(to[d]))
      continue;
    size_t same = 0;
    while (same < from.size() &&
           !(from[same].is(to[d]) &&
             from.takeFront(same).product().is(to.takeFront(d).product())))
      ++same;
    if (same == from.size())
      return std::nullopt;
    earlier[same] = indices;
  }
  return earlier;
}

/// Emits ops that compute one part of a result. Each method returns null, and
/// emits nothing that is used, if it cannot.
class PartEmitter {
public:
  explicit PartEmitter(Operation *before) : builder(before) {}

  Value compute(Operation *op, const Part &part) {
    return llvm::TypeSwitch<Operation *, Value>(op)
        .Case<ElementwiseOp, BroadcastOp, ReshapeOp, TransposeOp, SliceOp,
              ConcatenateOp, ReduceOp, DotGeneralOp, ConvolutionOp>(
            [&](auto typed) { return computeFor(typed, part); })
        .Default(Value());
  }

private:
  Value emitSlice(Value value, const Part &part) {
    if (areSame(part, wholeOf(value)))
      return value;
    if (DenseElementsAttr known = constantOf(value);
        known && known.isSplat() && shapeOf(part).isFixed())
      return ConstantOp::create(builder, value.getLoc(),
                                known.resizeSplat(typeOf(value, part)));
    return SliceOp::create(
        builder, value.getLoc(), typeOf(value, part), value,
        Sizes(llvm::map_to_vector(part, std::mem_fn(&Indices::start))),
        Sizes(llvm::map_to_vector(part, std::mem_fn(&Indices::end))),
        llvm::map_to_vector(part, std::mem_fn(&Indices::stride)));
  }

  /// A broadcast stays one, whatever its other uses are, since later rewrites
  /// know a bias or a bound by it.
  Value take(Value value, const Part &part) {
    auto broadcast = value.getDefiningOp<BroadcastOp>();
    return broadcast && !areSame(part, wholeOf(value))
               ? computeFor(broadcast, part)
               : emitSlice(value, part);
  }

  /// Emits a copy of `op` that gives `part`, with new leading operands.
  template <typename Op>
  Op emitCopy(Op op, const Part &part, ValueRange operands) {
    Operation *copy = builder.clone(*op);
    copy->setOperands(0, operands.size(), operands);
    copy->getResult(0).setType(typeOf(op->getResult(0), part));
    return cast<Op>(copy);
  }

  Value computeFor(ElementwiseOp op, const Part &part) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return rankOf(operand) == 0 ? operand : take(operand, part);
    });
    return emitCopy(op, part, operands)->getResult(0);
  }

  Value computeFor(BroadcastOp op, const Part &part) {
    Part earlier = wholeOf(op.getOperand());
    for (auto [indices, d] : llvm::zip(earlier, op.getBroadcastDimensions()))
      if (!indices.count.is(1))
        indices = part[d];
    return emitCopy(op, part, emitSlice(op.getOperand(), earlier));
  }

  Value computeFor(ReshapeOp op, const Part &part) {
    Value source = storageOf(op);
    if (std::optional<Part> earlier = beforeReshape(op, part, source))
      return emitReshape(builder, take(source, *earlier), shapeOf(part));
    auto dot = op.getOperand().getDefiningOp<DotGeneralOp>();
    return dot && dot->hasOneUse() ? computeUnflattened(dot, sizesOf(op), part)
                                   : nullptr;
  }

  /// A dense layer may flatten its input to a matrix, and restore the `shape`
  /// afterwards. This multiplies the part of the input as it was before.
  Value computeUnflattened(DotGeneralOp dot, Sizes shape, const Part &part) {
    DotDimensionsAttr dims = dot.getDotDimensionNumbers();
    if (rankOf(dot.getLhs()) != 2 || rankOf(dot.getRhs()) != 2 ||
        !dims.getLhsBatchingDimensions().empty() ||
        !dims.getLhsContractingDimensions().equals({1}) ||
        !part.back().areAllOf(sizesOf(dot).back()) ||
        !shape.back().is(sizesOf(dot).back()))
      return nullptr;
    Part rows = part;
    shape.back() = rows.back().count = sizesOf(dot.getLhs()).back();
    Value input = emitReshape(builder, storageOf(dot.getLhs()), shape);
    DotGeneralOp copy = emitCopy(dot, part, take(input, rows));
    copy.setDotDimensionNumbersAttr(DotDimensionsAttr::get(
        dot.getContext(), {}, {}, {std::ssize(shape) - 1},
        dims.getRhsContractingDimensions()));
    return copy;
  }

  Value computeFor(TransposeOp op, const Part &part) {
    Part earlier = part;
    for (auto [indices, d] : llvm::zip(part, op.getPermutation()))
      earlier[d] = indices;
    return emitCopy(op, part, take(op.getOperand(), earlier));
  }

  Value computeFor(SliceOp op, const Part &part) {
    Part earlier = partOf(op);
    for (auto [outer, inner] : llvm::zip(earlier, part))
      outer = {outer.start + inner.start * outer.stride, inner.count,
               inner.count.is(1) ? 1 : outer.stride * inner.stride};
    return hasFixedStrides(earlier) ? take(op.getOperand(), earlier) : nullptr;
  }

  Value computeFor(ConcatenateOp op, const Part &part) {
    uint64_t d = op.getDimension();
    if (!part[d].areAllOf(sizesOf(op)[d]))
      return nullptr;
    auto inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) {
      Part earlier = part;
      earlier[d] = wholeOf(input)[d];
      return take(input, earlier);
    });
    return emitCopy(op, part, inputs);
  }

  Value computeFor(ReduceOp op, const Part &part) {
    Value input = op.getInputs().front();
    Part earlier = wholeOf(input);
    for (auto [indices, d] :
         llvm::zip(part, otherDimensions(rankOf(input), op.getDimensions())))
      earlier[d] = indices;
    return emitCopy(op, part, take(input, earlier)).getResult(0);
  }

  Value computeFor(DotGeneralOp op, const Part &part) {
    DotDimensionsAttr dims = op.getDotDimensionNumbers();
    std::array batch{dims.getLhsBatchingDimensions(),
                     dims.getRhsBatchingDimensions()};
    SmallVector<Value> operands;
    const Indices *next = part.begin() + batch[0].size();
    for (unsigned side : {0, 1}) {
      Value operand = op->getOperand(side);
      Part earlier = wholeOf(operand);
      for (auto [indices, d] : llvm::zip(part, batch[side]))
        earlier[d] = indices;
      for (int64_t d : freeDimensions(op, side))
        earlier[d] = *next++;
      // A narrow weight is read in place only as a whole.
      if (isWidenedWeight(storageOf(operand)) &&
          !areSame(earlier, wholeOf(operand)))
        return nullptr;
      operands.push_back(take(operand, earlier));
    }
    return emitCopy(op, part, operands);
  }

  Value computeFor(ConvolutionOp op, const Part &part) {
    if (!part.back().areAllOf(sizesOf(op).back()))
      return nullptr;
    Part earlier = wholeOf(op.getLhs());
    earlier.front() = part.front();
    Sizes padding = op.getPaddingValues();
    Shape strides(op.getWindowStrides());
    for (auto [d, stride] : llvm::enumerate(strides)) {
      Indices outputs = part[d + 1];
      if (outputs.areAllOf(sizesOf(op)[d + 1]))
        continue;
      Size size = earlier[d + 1].count;
      Size low = padding[2 * d];
      Size reach = dilated(sizesOf(op.getRhs())[d], op.getRhsDilation()[d]);
      // The inputs that the outputs read, counted from the end of the padding.
      Size first = outputs.start * stride - low;
      Size end = (outputs.end() - 1) * stride + reach - low;
      if (op.getLhsDilation()[d] != 1 || !Sizes{size, first, end}.isFixed() ||
          first >= size || end <= 0)
        return nullptr;
      Size start = maxSize(first, 0);
      earlier[d + 1] = {start, minSize(end, size) - start};
      padding[2 * d] = start - first;
      padding[2 * d + 1] = maxSize(end - size, 0);
      stride = outputs.count.is(1) ? 1 : stride * outputs.stride;
      // Where only the far end goes unread, the whole input needs no copy.
      if (start.is(0) && end + stride > size)
        earlier[d + 1].count = size;
    }
    ConvolutionOp copy = emitCopy(op, part, take(op.getLhs(), earlier));
    copy.setWindowStrides(strides);
    copy.setPaddingAttr(DenseIntElementsAttr::get(op.getPadding().getType(),
                                                  encodeSizes(padding)));
    return copy;
  }

  OpBuilder builder;
};

/// Returns the part that all uses of `value` read, if it is small.
std::optional<Part> smallPartRead(Value value) {
  Part part = partReadBy(*value.use_begin());
  if (!hasFixedStrides(part) || !shapeOf(part).product().isSurelyAtLeast(1) ||
      kMinShrinking * typicalCount(shapeOf(part)) > typicalCount(value) ||
      !llvm::all_of(value.getUses(), [&](OpOperand &use) {
        return areSame(partReadBy(use), part);
      }))
    return std::nullopt;
  return part;
}

void shrink(Operation *op) {
  if (op->getNumResults() != 1 || op->use_empty())
    return;
  Value result = op->getResult(0);
  std::optional<Part> part = smallPartRead(result);
  if (!part || isWidenedWeight(storageOf(result)))
    return;
  if (Value smaller = PartEmitter(op).compute(op, *part))
    for (OpOperand &use : llvm::make_early_inc_range(result.getUses()))
      givePart(use, smaller);
}

void hoistSlicesIn(Block &block) {
  // The ops that `shrink` emits lie just before its op, and so come next.
  for (Operation *op = &block.back(); op;) {
    if (isa<WhileOp, IfOp, CaseOp>(op))
      for (Region &region : op->getRegions())
        hoistSlicesIn(region.front());
    else if (isa<ShapedOp>(op))
      shrink(op);
    Operation *visited = std::exchange(op, op->getPrevNode());
    if (isOpTriviallyDead(visited))
      visited->erase();
  }
}

} // namespace

void hoistSlices(func::FuncOp function) {
  hoistSlicesIn(function.getBody().front());
}

} // namespace statelift::engine
