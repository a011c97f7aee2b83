#include "Engine/Rewrite/Recurrences.h"

#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/NarrowWeights.h"
#include "Engine/Rewrite/OpenSizes.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Engine/Rewrite/TripCounts.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// The columns whose sums a kernel keeps in registers.
constexpr int64_t kPanelBytes = 512;
/// A smaller matrix stays in the first-level cache, where its order is no
/// matter.
constexpr int64_t kMinPanelledBytes = 64 << 10;
/// The products of a longer sequence are not all kept, since its loop may need
/// no memory for each iteration.
constexpr int64_t kMaxBytesAhead = 32 << 20;

/// Returns the number of iterations if the loop is a recurrence.
std::optional<Size> lengthOf(WhileOp loop) {
  std::optional<Size> trips = tripsOf(loop);
  return trips && !trips->isFixed() ? trips : std::nullopt;
}

/// Matches the product of an invariant matrix with each vector of a sequence in
/// turn. Returns the op that takes the vector, or null. A guard on the length
/// keeps the choice the same in all code that serves a call.
DynamicSliceOp multipliesEachVector(DotGeneralOp dot, WhileOp loop) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  auto slice = storageOf(dot.getLhs()).getDefiningOp<DynamicSliceOp>();
  if (!slice || rankOf(slice) == 0 || !isInvariant(slice.getOperand(), loop) ||
      !isInvariant(dot.getRhs(), loop) ||
      !dims.getLhsBatchingDimensions().empty() ||
      dims.getLhsContractingDimensions().size() != 1)
    return nullptr;
  Sizes vector = sizesOf(slice.getOperand());
  Size length = std::exchange(vector[0], 1);
  Size terms = sizesOf(dot.getLhs())[dims.getLhsContractingDimensions()[0]];
  bool matches = sizesOf(slice).is(vector) && countOf(slice).is(terms) &&
                 visitsAllRows(slice.getStartIndices()[0], length, loop);
  return matches && length * bytesOf(dot) <= kMaxBytesAhead ? slice : nullptr;
}

/// Multiplies all the vectors of a sequence ahead of the loop. The matrix is
/// then read once, and not in each iteration.
void multiplyAhead(DotGeneralOp dot, DynamicSliceOp slice, WhileOp loop) {
  MLIRContext *context = loop.getContext();
  OpBuilder builder(loop);
  Size length = sizesOf(slice.getOperand())[0];
  Value vectors =
      emitReshape(builder, slice.getOperand(), {length, countOf(slice)});
  auto all = cast<DotGeneralOp>(builder.clone(*dot));
  all.getLhsMutable().set(vectors);
  all.setDotDimensionNumbersAttr(DotDimensionsAttr::get(
      context, {}, {}, {1},
      dot.getDotDimensionNumbers().getRhsContractingDimensions()));
  all.getResult().setType(tensorType(context, dtypeOf(dot), all.inferShape()));

  builder.setInsertionPoint(dot);
  Sizes window = sizesOf(all);
  window[0] = 1;
  // The other starts are clamped to zero.
  SmallVector<Value> starts(window.size(), slice.getStartIndices()[0]);
  Value product =
      emitShaped<DynamicSliceOp>(builder, all, ValueRange(starts), window);
  dot.replaceAllUsesWith(emitReshape(builder, product, sizesOf(dot)));
  dot.erase();
}

/// Has the product of a vector and a weight read a copy that is cut into panels
/// of columns. The copy is a derived value, and so is made once. A narrow
/// weight is instead widened into it by each call.
void multiplyByPanels(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  Value matrix = dot.getRhs();
  if (!(isWeight(matrix) || isWidenedWeight(matrix)) || rankOf(matrix) != 2 ||
      typicalBytes(matrix) < kMinPanelledBytes ||
      !dims.getRhsContractingDimensions().equals({0}) ||
      !dims.getRhsBatchingDimensions().empty())
    return;
  Sizes shape = sizesOf(matrix);
  int64_t width = kPanelBytes / static_cast<int64_t>(sizeOf(dtypeOf(matrix)));
  std::optional<Size> count = exactQuotient(shape[1], width);
  if (!shape.isFixed() || !count || count->is(1) ||
      !countOf(dot.getLhs()).is(shape[0]))
    return;

  OpBuilder builder(dot);
  Value panels = emitShaped<TransposeOp>(
      builder, emitReshape(builder, matrix, {shape[0], *count, width}),
      Shape{1, 0, 2});
  // To merge its dimensions gives the transpose memory of its own.
  panels = emitReshape(builder, emitReshape(builder, panels, countOf(panels)),
                       sizesOf(panels));
  auto product = cast<DotGeneralOp>(builder.clone(*dot));
  product.getRhsMutable().set(panels);
  product.setDotDimensionNumbersAttr(DotDimensionsAttr::get(
      dot.getContext(), {}, {}, dims.getLhsContractingDimensions(), {1}));
  product.getResult().setType(
      tensorType(dot.getContext(), dtypeOf(dot), product.inferShape()));
  dot.replaceAllUsesWith(emitReshape(builder, product, sizesOf(dot)));
  dot.erase();
}

/// Whether `op`, or an op within it, passes `test`.
bool anyWithin(Operation *op, function_ref<bool(Operation *)> test) {
  WalkResult search = op->walk([&](Operation *inner) {
    return test(inner) ? WalkResult::interrupt() : WalkResult::advance();
  });
  return search.wasInterrupted();
}

bool readsFrom(Operation *op, const SetVector<Operation *> &sources) {
  return anyWithin(op, [&](Operation *inner) {
    return llvm::any_of(inner->getOperands(), [&](Value operand) {
      return sources.contains(operand.getDefiningOp());
    });
  });
}

/// Whether `op` might fail, or take a time that its sizes do not bound.
bool mayNotFinish(Operation *op) {
  return anyWithin(op, [&](Operation *inner) {
    return isa<CheckOp>(inner) || (inner != op && isa<WhileOp>(inner));
  });
}

/// Only the calling thread learns that a call is cancelled, so its own loop
/// should last about as long as the other.
bool arePartners(WhileOp first, WhileOp second) {
  std::optional<Size> length = lengthOf(first);
  std::optional<Size> other = lengthOf(second);
  return length && other && length->is(*other) && !mayNotFinish(first) &&
         !mayNotFinish(second);
}

/// If the loops are independent, moves what lies between them out of the way.
bool bringTogether(WhileOp first, WhileOp second) {
  SetVector<Operation *> dependent;
  dependent.insert(first);
  for (Operation *op = first->getNextNode(); op != second;
       op = op->getNextNode()) {
    if (mayNotFinish(op))
      return false;
    if (readsFrom(op, dependent))
      dependent.insert(op);
  }
  if (readsFrom(second, dependent))
    return false;
  for (Operation *op : llvm::reverse(dependent))
    op->moveAfter(second);
  first->moveBefore(second);
  return true;
}

} // namespace

void rewriteRecurrences(func::FuncOp function) {
  function.walk([](WhileOp loop) {
    if (!lengthOf(loop))
      return;
    for (DotGeneralOp dot :
         llvm::to_vector(loop.getBody().getOps<DotGeneralOp>())) {
      if (DynamicSliceOp slice = multipliesEachVector(dot, loop))
        multiplyAhead(dot, slice, loop);
      else
        multiplyByPanels(dot);
    }
  });
}

void pairRecurrences(func::FuncOp function) {
  WhileOp single;
  for (WhileOp loop : llvm::to_vector(function.getOps<WhileOp>())) {
    bool isPaired =
        single && arePartners(single, loop) && bringTogether(single, loop);
    single = isPaired ? nullptr : loop;
  }
}

bool canRunBesidePrevious(WhileOp loop) {
  auto previous = dyn_cast_if_present<WhileOp>(loop->getPrevNode());
  if (!previous || !arePartners(previous, loop))
    return false;
  SetVector<Operation *> sources;
  sources.insert(previous);
  return !readsFrom(loop, sources);
}

} // namespace statelift::engine
