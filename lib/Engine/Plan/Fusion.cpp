#include "Engine/Plan/Fusion.h"

#include "Dialect/Statelift/Ops.h"
#include "Engine/Library/Library.h"
#include "Support/Attributes.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Bounds the size of a kernel, and the recursion that builds it.
constexpr int kMaxDepth = 96;

bool isView(Operation *op) {
  return isa<BroadcastOp, TransposeOp, ReverseOp, SliceOp, DynamicSliceOp,
             GatherOp, ReshapeOp, RealOp, ImagOp>(op);
}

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

/// Whether the op reads its `index`th operand as memory, and not by elements.
bool needsBuffer(Operation *op, unsigned index) {
  if (isa<DynamicUpdateSliceOp, ScatterOp>(op))
    return index == 0;
  if (isa<ReshapeOp>(op))
    return !onlyChangesUnitDimensions(op);
  return !isa<ShapedOp>(op) || isa<RealOp, ImagOp>(op) || usesLibrary(op);
}

bool repeatsReads(Operation *op, Value operand) {
  if (auto dot = dyn_cast<DotGeneralOp>(op)) {
    ArrayRef<int64_t> summed =
        dot.getDotDimensionNumbers().getLhsContractingDimensions();
    return numElements(dot.getResult()) *
               numElements(pick(shapeOf(dot.getLhs()), summed)) >
           numElements(operand);
  }
  return isa<ConvolutionOp, ReduceWindowOp>(op) ||
         (isa<BroadcastOp, GatherOp>(op) &&
          numElements(op->getResult(0)) > numElements(operand));
}

} // namespace

Value storageOf(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getOperand();
  return value;
}

bool onlyChangesUnitDimensions(Operation *reshape) {
  auto sizes = [](Value value) {
    return llvm::make_filter_range(shapeOf(value),
                                   [](int64_t size) { return size != 1; });
  };
  return llvm::equal(sizes(reshape->getOperand(0)),
                     sizes(reshape->getResult(0)));
}

Fusion::Fusion(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<ShapedOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  for (Operation *op : llvm::reverse(ops))
    visit(op);
}

bool Fusion::canFuse(Operation *op, const Demand &demand) const {
  // A reshape never needs a buffer: its operand's will do.
  if (isa<ReshapeOp>(op))
    return true;
  if (demand.needsBuffer || demand.depth > kMaxDepth)
    return false;
  if (isa<ConstantOp>(op))
    return constantOf(op->getResult(0)).isSplat() &&
           !isComplex(dtypeOf(op->getResult(0)));
  if (isa<IotaOp>(op))
    return true;
  // Copying a small part now spares copying the whole before it is overwritten.
  if (isView(op))
    return 2 * numElements(op->getResult(0)) > numElements(op->getOperand(0)) ||
           !mayBeOverwritten(op->getOperand(0));
  return isa<ElementwiseOp>(op) && !demand.hasSeveralReaders &&
         demand.block == op->getBlock() &&
         (!demand.isRepeated || numElements(op->getResult(0)) == 1);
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
    demand.needsBuffer |= needsBuffer(op, use.getOperandNumber());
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
