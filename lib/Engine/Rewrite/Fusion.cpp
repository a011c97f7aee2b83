#include "Engine/Rewrite/Fusion.h"

#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Bounds the size of a kernel, and the recursion that builds it.
constexpr int kMaxDepth = 96;
/// A value that leaves the nearest caches is slower to store and load than to
/// compute again by this many operations.
constexpr int64_t kMinRecomputedBytes = 128 << 10;
constexpr int kMaxRecomputedOperations = 6;
/// A smaller variable is saved whole as quickly as its windows are found.
constexpr int64_t kMinBytesSavedInPart = 4096;
/// Fewer indices of a scatter do not repay a kernel of their own.
constexpr int64_t kMinIndicesStored = 1024;

/// Whether something may want to overwrite `value` where it lies.
bool mayBeOverwritten(Value value) {
  value = storageOf(value);
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    return !function || aliasedResult(function, argument.getArgNumber());
  }
  return isa<DynamicUpdateSliceOp, ScatterOp, WhileOp, IfOp, CaseOp>(
      value.getDefiningOp());
}

/// Whether `value` must outlast a loop around `user`.
bool isCaptured(Value value, Operation *user) {
  auto loop = user->getParentOfType<WhileOp>();
  return loop && isInvariant(storageOf(value), loop);
}

/// Whether the op reads its `index`th operand as memory, and not by elements.
bool needsBuffer(Operation *op, unsigned index) {
  if (isa<DynamicUpdateSliceOp, ScatterOp>(op))
    return index == 0;
  if (isa<ReshapeOp>(op))
    return !splitDimensions(op);
  return !isa<ShapedOp>(op) || isa<RealOp, ImagOp>(op) || usesLibrary(op);
}

bool repeatsReads(Operation *op, Value operand) {
  if (auto dot = dyn_cast<DotGeneralOp>(op)) {
    ArrayRef<int64_t> summed =
        dot.getDotDimensionNumbers().getLhsContractingDimensions();
    return static_cast<double>(typicalCount(dot.getResult())) *
               typicalCount(sizesOf(dot.getLhs()).pick(summed)) >
           typicalCount(operand);
  }
  if (auto windows = dyn_cast<ReduceWindowOp>(op))
    return !llvm::equal(windows.getWindowDimensions(),
                        windows.getWindowStrides(), std::less_equal());
  return isa<ConvolutionOp>(op) ||
         (isa<BroadcastOp, GatherOp>(op) &&
          typicalCount(op->getResult(0)) > typicalCount(operand));
}

/// Whether reading all of `value` takes little memory.
bool isCompact(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  return broadcast
             ? 8 * typicalCount(broadcast.getOperand()) <= typicalCount(value)
             : isa_and_present<IotaOp>(value.getDefiningOp());
}

int64_t numOpenDimensions(Value value) {
  return llvm::count_if(sizesOf(value),
                        [](Size size) { return !size.isFixed(); });
}

} // namespace

bool isView(Operation *op) {
  return isa<BroadcastOp, TransposeOp, ReverseOp, SliceOp, DynamicSliceOp,
             GatherOp, ReshapeOp, RealOp, ImagOp>(op);
}

bool isCheap(Operation *op) {
  return isa<AbsOp, AddOp, AndOp, CompareOp, ConvertOp, MaximumOp, MinimumOp,
             MultiplyOp, NegateOp, NotOp, OrOp, SelectOp, SubtractOp>(op);
}

std::optional<Shape> splitDimensions(Operation *reshape) {
  Sizes from = sizesOf(reshape->getOperand(0));
  if (llvm::is_contained(from, Size(0)))
    return std::nullopt;
  Shape sources;
  int64_t source = -1;
  std::optional<Size> left = 1;
  for (Size size : sizesOf(reshape->getResult(0))) {
    while (left->is(1) && !size.is(1) && source + 1 < std::ssize(from))
      left = from[++source];
    left = exactQuotient(*left, size);
    if (!left)
      return std::nullopt;
    sources.push_back(size.is(1) ? -1 : source);
  }
  return sources;
}

Fusion::Fusion(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (aliasedResult(function, argument.getArgNumber()) &&
        typicalBytes(argument) >= kMinBytesSavedInPart)
      sizesOfVariables.insert(bytesOf(argument).key());
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<ShapedOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  for (Operation *op : ops) {
    findRecomputation(op);
    findCost(op);
  }
  for (Operation *op : llvm::reverse(ops))
    visit(op);
}

OperandRange Fusion::storedIndicesOf(Operation *op) const {
  OperandRange none = op->getOperands().take_front(0);
  if (!isa<DynamicUpdateSliceOp, ScatterOp>(op) ||
      !sizesOfVariables.contains(bytesOf(op->getResult(0)).key()))
    return none;
  OperandRange indices = isa<ScatterOp>(op) ? op->getOperands().slice(1, 1)
                                            : op->getOperands().drop_front(2);
  DType dtype = dtypeOf(indices.front());
  return dtype == DType::Int32 || dtype == DType::Int64 ? indices : none;
}

void Fusion::findRecomputation(Operation *op) {
  if (!isCheap(op))
    return;
  bool isLarge = llvm::any_of(op->getOperands(), [](Value operand) {
    return typicalBytes(operand) >= kMinRecomputedBytes;
  });
  Recomputation expression{.operations = 1};
  for (Value operand : op->getOperands()) {
    if (isCompact(operand))
      continue;
    Recomputation part = recomputed.lookup_or(operand, Recomputation{operand});
    if (expression.source && part.source && expression.source != part.source)
      return;
    expression.source = part.source ? part.source : expression.source;
    expression.operations += part.operations;
  }
  // A table of all pairs of open lengths can far outgrow what it is made from.
  if (!isLarge &&
      (expression.source || numOpenDimensions(op->getResult(0)) < 2))
    return;
  if (expression.source) {
    Operation *origin = storageOf(expression.source).getDefiningOp();
    if (mayBeOverwritten(expression.source) || (origin && isView(origin)))
      return;
  }
  if (expression.operations <= kMaxRecomputedOperations)
    recomputed[op->getResult(0)] = expression;
}

void Fusion::findCost(Operation *op) {
  auto isCostly = [&](Value operand) { return costly.contains(operand); };
  bool isElementwise = isa<ElementwiseOp>(op);
  if ((isElementwise && !isCheap(op) && isFloat(dtypeOf(op->getResult(0)))) ||
      ((isElementwise || isa<ReshapeOp>(op)) &&
       llvm::any_of(op->getOperands(), isCostly)))
    costly.insert(op->getResult(0));
}

/// A scatter takes one index at a time, on one thread. A kernel of their own
/// computes the indices in vectors, on all threads.
bool Fusion::areCostlyIndices(OpOperand &use) const {
  Value indices = use.get();
  return isa<ScatterOp>(use.getOwner()) && use.getOperandNumber() == 1 &&
         costly.contains(indices) &&
         countOf(indices).fixed().value_or(kMinIndicesStored) >=
             kMinIndicesStored;
}

bool Fusion::canFuse(Operation *op, const Demand &demand) const {
  // A reshape never needs a buffer: its operand's will do.
  if (isa<ReshapeOp>(op))
    return true;
  if (demand.needsBuffer || demand.depth > kMaxDepth)
    return false;
  if (isa<ConstantOp>(op))
    return isRealSplat(op->getResult(0));
  if (isa<IotaOp, SizesOp>(op))
    return true;
  // Copying a small part now spares copying the whole before it is overwritten.
  if (isView(op))
    return 2 * typicalCount(op->getResult(0)) >=
               typicalCount(op->getOperand(0)) ||
           isCaptured(op->getOperand(0), op) ||
           !mayBeOverwritten(op->getOperand(0));
  return isa<ElementwiseOp>(op) &&
         (!demand.hasSeveralReaders || recomputed.contains(op->getResult(0))) &&
         demand.block == op->getBlock() &&
         (!demand.isRepeated || typicalCount(op->getResult(0)) == 1);
}

void Fusion::visit(Operation *op) {
  Demand own{op, op->getBlock()};
  if (op->getNumResults() == 1) {
    Demand demand = demands.lookup(op->getResult(0));
    if (canFuse(op, demand)) {
      fused.insert(op->getResult(0));
      own = demand;
      own.reader = isView(op) ? op : demand.reader;
      ++own.depth;
    }
  }
  for (OpOperand &use : op->getOpOperands()) {
    Demand demand = own;
    demand.needsBuffer |= needsBuffer(op, use.getOperandNumber()) ||
                          areCostlyIndices(use) ||
                          llvm::is_contained(storedIndicesOf(op), use.get());
    demand.isRepeated |= repeatsReads(op, use.get());
    add(use.get(), demand);
  }
}

void Fusion::add(Value value, const Demand &demand) {
  Demand &all = demands.try_emplace(value, demand).first->second;
  all.hasSeveralReaders |=
      demand.hasSeveralReaders || demand.reader != all.reader;
  all.isRepeated |= demand.isRepeated;
  all.needsBuffer |= demand.needsBuffer;
  all.depth = std::max(all.depth, demand.depth);
}

} // namespace statelift::engine
