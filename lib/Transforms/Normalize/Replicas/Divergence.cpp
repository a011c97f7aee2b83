#include "Transforms/Normalize/Replicas/Divergence.h"

#include "Analysis/OpEffects.h"
#include "Catalog/OpTraits.h"
#include "Dialect/TF/Ops.h"
#include "Transforms/Normalize/Replicas/Collectives.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

bool drawsFromStream(Operation *op) {
  return hasTrait(tf::opName(op), tf::Trait::DrawsFromStream);
}

/// Whether the op is there only for an effect on no resource, such as to print.
bool onlyActs(Operation *op) {
  return op->getNumResults() == 0 && op->getNumRegions() == 0 &&
         effectsOfLeaf(op).unknown;
}

} // namespace

Divergence::Divergence(device::ReplicateOp replicate) : replicate(replicate) {
  for (BlockArgument argument : replicate.getBody().getArguments())
    mark(argument);
  replicate.getBody().walk([&](Operation *op) {
    if (isCollective(op)) {
      if (!givesOneResult(op, replicate.getN()))
        mark(op->getResult(0));
      while (op != replicate && aroundCollectives.insert(op).second)
        op = op->getParentOp();
    } else if (drawsFromStream(op) || onlyActs(op)) {
      markApart(op);
    }
  });
  while (!pending.empty())
    for (OpOperand &use : pending.pop_back_val().getUses())
      if (replicate->isProperAncestor(use.getOwner()))
        follow(use);
}

void Divergence::mark(Value value) {
  if (!divergent.insert(value).second)
    return;
  pending.push_back(value);
  if (auto handle = value.getDefiningOp<tf::VarHandleOp>()) {
    if (replicate->isProperAncestor(handle))
      apart.insert(handle);
    else
      variables.push_back(value);
  }
}

void Divergence::markApart(Operation *op) {
  if (!apart.insert(op).second)
    return;
  for (Value result : op->getResults())
    mark(result);
  // The replicas take turns on a random stream, and so draw different numbers.
  // They share tables too, which only the host can reach.
  op->walk([&](Operation *inner) {
    if (inner->getNumRegions() == 0 && !drawsFromStream(inner) &&
        effectsOfLeaf(inner).handles == Access::Write)
      for (Value operand : inner->getOperands())
        if (operand.getDefiningOp<tf::VarHandleOp>())
          mark(operand);
  });
}

void Divergence::markCarried(Operation *loop, unsigned index) {
  mark(loop->getResult(index));
  for (Region &region : loop->getRegions())
    mark(region.getArgument(index));
}

/// Replicas that meet within a branch or a loop must take it together, whatever
/// they decide it from.
void Divergence::markChoice(Operation *op) {
  if (!aroundCollectives.contains(op))
    markApart(op);
}

void Divergence::markYielded(Region &region, unsigned index) {
  Operation *op = region.getParentOp();
  if (!isRegionControlFlow(op))
    return;
  if (!isRegionLoop(op))
    mark(op->getResult(index));
  else if (region.getRegionNumber() == 1)
    markCarried(op, index);
  else if (index == 0)
    markChoice(op);
}

void Divergence::follow(OpOperand &use) {
  Operation *user = use.getOwner();
  unsigned index = use.getOperandNumber();
  // The region of a reduction or the like may capture the value.
  for (Operation *op = user->getParentOp(); op != replicate;
       op = op->getParentOp())
    if (!isRegionControlFlow(op))
      markApart(op);

  if (user->hasTrait<OpTrait::IsTerminator>())
    markYielded(*user->getParentRegion(), index);
  else if (isRegionLoop(user))
    markCarried(user, index);
  else if (isRegionControlFlow(user))
    markChoice(user);
  else if (!isCollective(user))
    markApart(user);
}

} // namespace statelift
