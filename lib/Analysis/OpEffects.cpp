#include "Analysis/OpEffects.h"

#include "Analysis/ForeignOps.h"
#include "Analysis/ResourceAliases.h"
#include "Catalog/OpTraits.h"
#include "Dialect/TF/ArrayAccess.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace statelift {
namespace {

/// Each random op writes a counter of its own, which the op's address
/// identifies.
OpEffects randomEffects(Operation *op) {
  auto identity = static_cast<int64_t>(reinterpret_cast<intptr_t>(op));
  return {.state = Builder(op->getContext()).getI64IntegerAttr(identity),
          .stateAccess = Access::Write};
}

OpEffects registeredEffects(Operation *op, StringRef name,
                            const tf::OpSignature &signature) {
  if (!signature.stateful)
    return {};
  if (hasTrait(name, tf::Trait::OnlyReadsResources) &&
      !op->hasAttr(tf::kTakesValue))
    return {.handles = Access::Read};
  // An op that is declared to take resources touches no other state.
  if (signature.takesResources())
    return {.handles = Access::Write,
            .unknown = hasTrait(name, tf::Trait::OrdersAllEffects)};
  // The state of cuDNN's ops is that of their dropout, which their rule
  // refuses.
  if (name.starts_with("CudnnRNN"))
    return {};
  // TensorFlow gives the attribute seed2 to its random ops, and to no others.
  if (signature.hasAttribute("seed2"))
    return randomEffects(op);
  return {.handles = Access::Write, .unknown = true};
}

} // namespace

OpEffects effectsOfLeaf(Operation *op) {
  StringRef name = tf::opName(op);
  auto stateless = op->getAttrOfType<BoolAttr>("is_stateless");
  if (op->hasTrait<OpTrait::IsTerminator>() || name.ends_with(tf::kOnValues) ||
      (stateless && stateless.getValue()) || !allocatedBy(op).empty() ||
      (name.empty() && isMemoryEffectFree(op)))
    return {};
  if (std::optional<OpEffects> effects = effectsOfForeignOp(op))
    return *effects;
  if (const tf::OpSignature *signature = tf::lookupOp(name))
    return registeredEffects(op, name, *signature);
  return {.handles = Access::Write, .unknown = true};
}

bool mayFail(Operation *op) {
  return !op->hasTrait<OpTrait::IsTerminator>() && allocatedBy(op).empty() &&
         !hasTrait(tf::opName(op), tf::Trait::CannotFail);
}

bool destroysResource(Operation *op) {
  return op->getNumOperands() > 0 &&
         hasTrait(tf::opName(op), tf::Trait::DestroysResource);
}

} // namespace statelift
