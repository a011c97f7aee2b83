#include "Export/Differentiable.h"

#include "Analysis/HandleFlow.h"
#include "Catalog/HostNeeds.h"
#include "Catalog/OpTraits.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/Statelift/Padding.h"
#include "Dialect/TF/CustomGradient.h"
#include "Dialect/TF/OpView.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "Lowering/Boundaries.h"
#include "Lowering/Proofs/Induction.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift {
namespace {

using lowering::kBoundaries;

bool holdsFloats(Value value) {
  return isa<FloatType, ComplexType>(getElementTypeOrSelf(value));
}

/// Passes `result` through an op that no pass removes, whose rule returns its
/// first input, and whose boundaries bear `name` and see `others` too.
void interpose(Value result, StringRef name, ValueRange others = {}) {
  OpBuilder builder(result.getContext());
  builder.setInsertionPointAfterValue(result);
  SmallVector<Value> operands{result};
  llvm::append_range(operands, others);
  Operation *op = tf::create(builder, result.getLoc(), "PreventGradient",
                             operands, result.getType(),
                             {{kBoundaries, builder.getStringAttr(name)}});
  result.replaceAllUsesExcept(op->getResult(0), op);
}

void markCustomGradients(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!op->hasAttr(tf::kCustomGradient))
      return;
    // The gradient may reach an input that the results' values do not depend
    // on, as a straight-through estimator's does.
    auto inputs = llvm::filter_to_vector(op->getOperands(), holdsFloats);
    for (Value result : op->getResults())
      if (holdsFloats(result) || tf::isVariant(result.getType()))
        interpose(result, lowering::kCustomGradientBoundaries, inputs);
  });
}

/// A row of padding holds anything, so its slope may be NaN, which a gradient
/// of zero would not keep out of a sum over the rows.
bool computesOnPadding(Operation *op) {
  return op->hasAttr(kPaddedOperands) &&
         hasTrait(tf::originalName(op), tf::Trait::Elementwise);
}

class ReadsAfterWrites {
public:
  explicit ReadsAfterWrites(ModuleOp module)
      : calls(module), callees(calls), flow(entryOf(module), callees) {}

  void mark(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (auto read = dyn_cast<tf::ReadVariableOp>(op)) {
        if (holdsFloats(read->getResult(0)) && isWritten(read.getResource()))
          interpose(read->getResult(0), "ReadAfterWrite");
        continue;
      }
      // A loop's reads follow the writes of its earlier trips, but a branch's
      // do not follow those of the other branches.
      if (isRegionLoop(&op))
        noteWrites(&op);
      for (Region &region : op.getRegions()) {
        llvm::SaveAndRestore before(written);
        mark(region.front());
      }
      noteWrites(&op);
    }
  }

private:
  /// Several ops may make handles to one variable, which its name then tells.
  static const void *variableOf(Value origin) {
    auto handle = origin.getDefiningOp<tf::VarHandleOp>();
    return handle && handle.getSharedNameAttr() && !handle.isAnonymous()
               ? handle.getSharedNameAttr().getAsOpaquePointer()
               : origin.getAsOpaquePointer();
  }

  bool isWritten(Value handle) const {
    return llvm::any_of(flow.originsOf(handle), [&](Value origin) {
      return written.contains(variableOf(origin));
    });
  }

  void noteWrites(Operation *root) {
    root->walk([&](tf::AssignVariableOp write) {
      for (Value origin : flow.originsOf(write.getResource()))
        written.insert(variableOf(origin));
    });
  }

  CallGraph calls;
  CalleeFlows callees;
  HandleFlow flow;
  DenseSet<const void *> written;
};

} // namespace

WholeProgram differentiableProgram(OwningOpRef<ModuleOp> imported,
                                   const Variables &variables) {
  markCustomGradients(*imported);
  runPipeline(*imported, addNormalizePipeline);
  if (needsHost(entryOf(*imported)))
    runPipeline(*imported, addBoundingPipeline);
  ReadsAfterWrites(*imported).mark(entryOf(*imported).front());
  WholeProgram program(std::move(imported), variables);
  program.function.walk([](Operation *op) {
    // What is inside another op's combiner is copied, and not lowered.
    Operation *parent = op->getParentOp();
    if (op->hasAttr(kBoundaries) || isRegionControlFlow(op) ||
        op->getNumResults() == 0 ||
        (!isa<func::FuncOp>(parent) && !isRegionControlFlow(parent)))
      return;
    StringRef name = computesOnPadding(op) ? "Padded" : tf::originalName(op);
    op->setAttr(
        kBoundaries,
        StringAttr::get(op->getContext(),
                        name.empty() ? op->getName().getStringRef() : name));
  });
  return program;
}

void finishDifferentiable(func::FuncOp lowered) {
  lowered.walk([](CheckOp check) { check.erase(); });
  prune(lowered);
  lowering::Emitter emit(lowered.front());
  OpBuilder &builder = emit.builder;
  lowered.walk([&](hlo::WhileOp loop) {
    builder.setInsertionPoint(loop);
    loop->setAttr("statelift.node",
                  builder.getStringAttr(describe(loop.getLoc())));
    lowering::Induction induction(emit, loop, lowering::Induction::Known(),
                                  lowering::Pinning::Never);
    if (!induction.maxTrips)
      return;
    loop->setAttr("statelift.max_trips",
                  builder.getI64IntegerAttr(*induction.maxTrips));
    loop->setAttr("statelift.is_exact",
                  builder.getBoolAttr(induction.isExact()));
  });
}

} // namespace statelift
