#include "Analysis/Effects.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_SNAPSHOTREADS
#include "Transforms/Passes.h.inc"

namespace {

/// Only small variables are worth a snapshot, since it forces the variable's
/// next update to make a copy.
constexpr int64_t kMaxSnapshotElements = 1 << 16;

bool isSmall(TensorType held) {
  return held && held.hasStaticShape() &&
         held.getNumElements() <= kMaxSnapshotElements;
}

void snapshotReads(Block &body, const EffectAnalysis &effects) {
  const Effects &ofLoop = effects.of(body.getParentOp());
  if (ofLoop.barrier())
    return;
  for (auto execute : body.getOps<ExecuteOp>()) {
    auto isWrittenElsewhere = [&](Resource resource) {
      return ofLoop.accesses.lookup(resource) == Access::Write &&
             effects.of(execute).accesses.lookup(resource) == Access::Read;
    };
    OpBuilder builder(execute);
    for (OpOperand &use : execute->getOpOperands()) {
      Value handle = use.get();
      if (tf::isHandle(handle) && isSmall(tf::heldType(handle.getType())) &&
          llvm::all_of(effects.aliases.resourcesOf(handle), isWrittenElsewhere))
        use.set(tf::ReadVariableOp::create(
            builder, handle.getLoc(), tf::heldType(handle.getType()), handle));
    }
  }
}

struct SnapshotReads : impl::SnapshotReadsBase<SnapshotReads> {
  void runOnOperation() override {
    EffectAnalysis effects(getOperation());
    getOperation().walk([&](Operation *op) {
      if (isRegionLoop(op))
        snapshotReads(op->getRegion(1).front(), effects);
    });
  }
};

} // namespace
} // namespace statelift
