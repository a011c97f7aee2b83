// Keeps a decoder's cache in place. Each trip of its loop concatenates a new
// key to the cache, attends to the whole, and slices it apart again to write
// the key into its slot. As written, that copies the cache several times.
//
// A value has a seam if it is such a concatenation, seen through ops that keep
// the joined axis whole. A slice that ends at the seam is then one of its two
// parts, and a product with a vector is made of a product with each. When no
// reader of the whole is left, the copies are dead.

#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// A smaller cache is copied as quickly as another kernel starts.
constexpr int64_t kMinCacheElements = 256;
/// The cache is at least this many times as large as what is appended to it.
constexpr int64_t kMinCacheRatio = 4;

/// A value as the concatenation of two parts along an axis.
struct Seam {
  Size position() const { return sizesOf(parts[0])[axis]; }

  int64_t axis;
  std::array<Value, 2> parts;
};

Value emitSlice(OpBuilder &builder, Value value, int64_t axis, Size start,
                Size limit) {
  Sizes limits = sizesOf(value);
  Sizes starts = Sizes::filled(limits.size());
  starts[axis] = start;
  limits[axis] = limit;
  return emitShaped<SliceOp>(builder, value, starts, limits,
                             Shape(limits.size(), 1));
}

/// Whether `slice` takes just the range from `start` to `limit` of one axis.
bool takesRange(SliceOp slice, int64_t axis, Size start, Size limit) {
  Sizes limits = sizesOf(slice.getOperand());
  Sizes starts = Sizes::filled(limits.size());
  starts[axis] = start;
  limits[axis] = limit;
  return starts.is(slice.getStartIndices()) &&
         limits.is(slice.getLimitIndices()) &&
         slice.getStrides().equals(Shape(limits.size(), 1));
}

/// Returns the value that `pieces` were cut from along `axis`, or null.
Value wholeOf(ValueRange pieces, int64_t axis) {
  Value whole;
  Size start = 0;
  for (Value piece : pieces) {
    auto slice = storageOf(piece).getDefiningOp<SliceOp>();
    if (!slice || !sizesOf(slice).is(sizesOf(piece)) ||
        (whole && whole != slice.getOperand()) ||
        !takesRange(slice, axis, start, start + sizesOf(piece)[axis]))
      return nullptr;
    whole = slice.getOperand();
    start += sizesOf(piece)[axis];
  }
  return start.is(sizesOf(whole)[axis]) ? whole : nullptr;
}

/// Finds the seams of a block's values. It emits their parts as it goes, and
/// leaves it to the caller to erase those that are not used.
class Seams {
public:
  explicit Seams(Block &block) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      OpBuilder builder(op);
      if (std::optional<Seam> seam =
              llvm::TypeSwitch<Operation *, std::optional<Seam>>(op)
                  .Case<ConcatenateOp, ReshapeOp, TransposeOp, GatherOp>(
                      [&](auto typed) { return follow(typed, builder); })
                  .Default(std::nullopt))
        seams.try_emplace(op->getResult(0), *seam);
    }
  }

  const Seam *of(Value value) const {
    auto found = seams.find(value);
    return found == seams.end() ? nullptr : &found->second;
  }

private:
  static Seam build(int64_t axis, function_ref<Value(size_t part)> emit) {
    return {axis, {emit(0), emit(1)}};
  }

  std::optional<Seam> follow(ConcatenateOp op, OpBuilder &builder) const {
    auto axis = static_cast<int64_t>(op.getDimension());
    ValueRange inputs = op.getInputs();
    const Seam *first = of(inputs[0]);
    auto isAlike = [&](Value input) {
      const Seam *seam = of(input);
      return seam && seam->axis == first->axis &&
             seam->position().is(first->position());
    };
    if (first && first->axis != axis && llvm::all_of(inputs, isAlike))
      return build(first->axis, [&](size_t part) -> Value {
        auto pieces = llvm::map_to_vector(
            inputs, [&](Value input) { return of(input)->parts[part]; });
        if (Value whole = wholeOf(pieces, axis))
          return whole;
        Sizes shape = sizesOf(pieces[0]);
        shape[axis] = sizesOf(op)[axis];
        return ConcatenateOp::create(
            builder, op.getLoc(),
            tensorType(op.getContext(), dtypeOf(op), shape), pieces, axis);
      });
    if (inputs.size() != 2 || typicalCount(inputs[1]) == 0 ||
        typicalCount(inputs[0]) <
            std::max(kMinCacheElements,
                     kMinCacheRatio * typicalCount(inputs[1])))
      return std::nullopt;
    return Seam{axis, {inputs[0], inputs[1]}};
  }

  std::optional<Seam> follow(ReshapeOp op, OpBuilder &builder) const {
    const Seam *seam = of(op.getOperand());
    if (!seam)
      return std::nullopt;
    Sizes from = sizesOf(op.getOperand());
    Sizes to = sizesOf(op);
    for (int64_t axis = 0; axis < std::ssize(to); ++axis)
      if (to[axis].is(from[seam->axis]) &&
          to.takeFront(axis).product().is(from.takeFront(seam->axis).product()))
        return build(axis, [&](size_t part) {
          to[axis] = sizesOf(seam->parts[part])[seam->axis];
          return emitReshape(builder, storageOf(seam->parts[part]), to);
        });
    return std::nullopt;
  }

  std::optional<Seam> follow(TransposeOp op, OpBuilder &builder) const {
    const Seam *seam = of(op.getOperand());
    if (!seam)
      return std::nullopt;
    ArrayRef<int64_t> order = op.getPermutation();
    return build(
        llvm::find(order, seam->axis) - order.begin(), [&](size_t part) {
          return emitShaped<TransposeOp>(builder, seam->parts[part], order);
        });
  }

  /// A beam search gathers the caches of the beams that go on.
  std::optional<Seam> follow(GatherOp op, OpBuilder &builder) const {
    const Seam *seam = of(op.getOperand());
    if (!seam)
      return std::nullopt;
    GatherDimensionsAttr dims = op.getDimensionNumbers();
    Sizes window = op.getSliceSizes();
    Shape kept = otherDimensions(window.size(), dims.getCollapsedSliceDims());
    auto position = llvm::find(kept, seam->axis);
    if (position == kept.end() ||
        llvm::is_contained(dims.getStartIndexMap(), seam->axis) ||
        !window[seam->axis].is(sizesOf(op.getOperand())[seam->axis]))
      return std::nullopt;
    return build(
        dims.getOffsetDims()[position - kept.begin()], [&](size_t part) {
          window[seam->axis] = sizesOf(seam->parts[part])[seam->axis];
          return emitShaped<GatherOp>(builder, seam->parts[part],
                                      op.getStartIndices(), dims, window);
        });
  }

  DenseMap<Value, Seam> seams;
};

void takeParts(Block &body) {
  Seams seams(body);
  for (auto slice : body.getOps<SliceOp>()) {
    const Seam *seam = seams.of(slice.getOperand());
    if (!seam)
      continue;
    Size end = sizesOf(slice.getOperand())[seam->axis];
    if (takesRange(slice, seam->axis, 0, seam->position()))
      slice.replaceAllUsesWith(seam->parts[0]);
    else if (takesRange(slice, seam->axis, seam->position(), end))
      slice.replaceAllUsesWith(seam->parts[1]);
  }
}

/// Whether `value` is a concatenation, or a view of one, that has one reader.
bool hasOneReader(Value value) {
  while (value.hasOneUse() &&
         isa_and_present<ReshapeOp, TransposeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value.hasOneUse() && value.getDefiningOp<ConcatenateOp>();
}

/// Returns the product as one with each part of its right operand, or null.
Value multiplyParts(DotGeneralOp dot, const Seam &seam) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  ArrayRef<int64_t> summed = dims.getRhsContractingDimensions();
  Shape rows =
      otherDimensions(rankOf(dot.getLhs()), dims.getLhsBatchingDimensions(),
                      dims.getLhsContractingDimensions());
  const int64_t *term = llvm::find(summed, seam.axis);
  // A sum of 16-bit parts would be rounded twice.
  if (!sizesOf(dot.getLhs()).pick(rows).product().is(1) ||
      llvm::is_contained(dims.getRhsBatchingDimensions(), seam.axis) ||
      (term != summed.end() &&
       (!isFloat(dtypeOf(dot)) || isHalf(dtypeOf(dot)))))
    return nullptr;

  OpBuilder builder(dot);
  SmallVector<Value, 2> products;
  Size start = 0;
  for (Value part : seam.parts) {
    auto product = cast<DotGeneralOp>(builder.clone(*dot));
    product.getRhsMutable().set(part);
    Size limit = start + sizesOf(part)[seam.axis];
    if (OpBuilder before(product); term != summed.end())
      product.getLhsMutable().set(
          emitSlice(before, dot.getLhs(),
                    dims.getLhsContractingDimensions()[term - summed.begin()],
                    start, limit));
    start = limit;
    product.getResult().setType(
        tensorType(dot.getContext(), dtypeOf(dot), product.inferShape()));
    products.push_back(product);
  }
  if (term != summed.end())
    return AddOp::create(builder, dot.getLoc(), dot.getType(), products[0],
                         products[1]);
  Shape columns = otherDimensions(rankOf(dot.getRhs()),
                                  dims.getRhsBatchingDimensions(), summed);
  return ConcatenateOp::create(
      builder, dot.getLoc(), dot.getType(), products,
      rankOf(dot) - (columns.end() - llvm::find(columns, seam.axis)));
}

void splitProducts(Block &body) {
  Seams seams(body);
  for (DotGeneralOp dot : llvm::to_vector(body.getOps<DotGeneralOp>()))
    if (const Seam *seam = seams.of(dot.getRhs());
        seam && hasOneReader(dot.getRhs()))
      if (Value product = multiplyParts(dot, *seam))
        dot.replaceAllUsesWith(product);
}

} // namespace

void avoidAppends(func::FuncOp function) {
  for (auto rewrite : {takeParts, splitProducts}) {
    function.walk([&](WhileOp loop) { rewrite(loop.getBody().front()); });
    eraseDeadOps(function);
  }
}

} // namespace statelift::engine
