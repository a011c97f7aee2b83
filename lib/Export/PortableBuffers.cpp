// StableHLO has value semantics, but IREE 3.14 lets its reuse of buffers show.
// It writes into an argument that is not a donor, and into a value that has
// passed through a branch while the original is still needed. It also returns
// one buffer for several results, so that a later call's write to one changes
// the others.
//
// So this gives each buffer that is partly overwritten one owner at a time, and
// copies it for any other. The copy is a select whose condition is behind an
// optimization barrier, which IREE cannot see through. XLA folds it away, or
// fuses it with the value's source.

#include "Export/Donors.h"
#include "Export/OpenOps.h"
#include "Export/PortableForms.h"
#include "Export/ValueSources.h"

namespace statelift::portable {
namespace {

using namespace lowering;

/// Whether the op's result may lie in the buffer of its first operand.
bool isView(Operation *op) {
  return isa_and_present<hlo::ReshapeOp, hlo::SliceOp, hlo::DynamicSliceOp,
                         hlo::BitcastOp, hlo::OptimizationBarrierOp>(op);
}

/// Returns a zero that the compiler cannot fold.
Expr opaqueZero(Emitter &emit) {
  return {emit,
          hlo::OptimizationBarrierOp::create(
              emit.builder, emit.loc, emit.scalar(0.0, DType::Int32).value())};
}

/// Whether `other` never runs during or after `op`. That includes ops in
/// another branch of the same op.
bool finishesBefore(Operation *other, Operation *op) {
  for (;; op = op->getParentOp())
    if (Operation *beside = op->getBlock()->findAncestorOpInBlock(*other))
      return beside != op ? beside->isBeforeInBlock(op)
                          : isa<hlo::IfOp, hlo::CaseOp>(op);
}

/// Whether nothing reads the buffer of the used value after this use.
bool isLastUse(OpOperand &use) {
  Value root = use.get();
  while (isView(root.getDefiningOp()))
    root = root.getDefiningOp()->getOperand(0);
  for (Operation *op = use.getOwner(); op->getBlock() != root.getParentBlock();)
    if (op = op->getParentOp(); isa<hlo::WhileOp>(op))
      return false;
  SmallVector<Value> views{root};
  while (!views.empty())
    for (OpOperand &other : views.pop_back_val().getUses()) {
      if (isView(other.getOwner()))
        views.push_back(other.getOwner()->getResult(0));
      else if (&other != &use &&
               !finishesBefore(other.getOwner(), use.getOwner()))
        return false;
    }
  return true;
}

/// Adds to `copied` the uses that must be copies, so that each partial write
/// has a buffer of its own.
void findSharedTargets(func::FuncOp function, ArrayRef<Value> donors,
                       SetVector<OpOperand *> &copied) {
  DenseSet<Value> writable(donors.begin(), donors.end());
  SetVector<OpOperand *> uses;
  function.walk([&](Operation *op) {
    // IREE already copies a constant before it writes to it.
    if (isPartialWrite(op) &&
        (isOpen(op->getOperand(0)) ||
         !isa_and_present<hlo::ConstantOp, hlo::BroadcastOp>(
             op->getOperand(0).getDefiningOp())))
      uses.insert(&op->getOpOperand(0));
  });
  for (size_t next = 0; next != uses.size(); ++next) {
    OpOperand *use = uses[next];
    SmallVector<OpOperand *> sources = bufferSourcesOf(use->get());
    // A freshly computed value may share its buffer too: the compiler may merge
    // it with an equal value, or fold it to an argument.
    bool isFresh = sources.empty() && !writable.contains(use->get());
    if (isFresh || (!isView(use->getOwner()) && !isLastUse(*use)))
      copied.insert(use);
    else
      uses.insert_range(sources);
  }
}

/// Whether the buffer of a result is always that of its donor.
bool staysInDonor(OpOperand &result, Value donor) {
  SetVector<OpOperand *> uses;
  uses.insert(&result);
  for (size_t next = 0; next != uses.size(); ++next) {
    SmallVector<OpOperand *> sources = bufferSourcesOf(uses[next]->get());
    if (sources.empty() && uses[next]->get() != donor)
      return false;
    uses.insert_range(sources);
  }
  return true;
}

} // namespace

void separateBuffers(Emitter &emit, func::FuncOp function) {
  SmallVector<Value> donors = donorsOf(function);
  SetVector<OpOperand *> copied;
  findSharedTargets(function, donors, copied);
  for (auto [result, donor] :
       llvm::zip(function.front().back().getOpOperands(), donors))
    if (!staysInDonor(result, donor))
      copied.insert(&result);
  if (copied.empty())
    return;
  emit.builder.setInsertionPointToStart(&function.front());
  Expr zero = opaqueZero(emit);
  // Each copy has a condition of its own, so that no two are merged.
  for (auto [tag, use] : llvm::enumerate(copied)) {
    emit.builder.setInsertionPoint(use->getOwner());
    // A choice between zeros would fold, and open zeros are no constant.
    Term never =
        isOpen(use->get()) ? Term(convert(zero, dtypeOf(use->get()))) : 0;
    use->set(
        emit.pack(select(zero != tag + 1, emit.unpack(use->get()), never)));
  }
}

// IREE puts the sorted keys on the stack if they are not used, and cannot where
// their size is open.
void useKeys(Emitter &emit, hlo::SortOp sort) {
  Value keys = sort.getResults().front();
  Value last = sort.getResults().back();
  if (!isOpen(keys) || !keys.use_empty())
    return;
  emit.builder.setInsertionPointAfter(sort);
  auto uses = llvm::to_vector(llvm::make_pointer_range(last.getUses()));
  Expr same = select(opaqueZero(emit) == 0, Expr(emit, last),
                     convert(Expr(emit, keys), dtypeOf(last)));
  for (OpOperand *use : uses)
    use->set(same.value());
}

// IREE's compiler crashes on a loop that carries a value for its condition
// alone, so the body pretends to use that too.
void useInBody(Emitter &emit, hlo::WhileOp loop) {
  Block &body = loop.getBody().front();
  emit.builder.setInsertionPoint(&body.back());
  for (auto [current, next, result] : llvm::zip(
           body.getArguments(), body.back().getOpOperands(), loop.getResults()))
    if (current.use_empty() && result.use_empty())
      next.set(select(opaqueZero(emit) == 0, Expr(emit, next.get()),
                      Expr(emit, current))
                   .value());
}

} // namespace statelift::portable
