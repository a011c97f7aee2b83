#include "Dialect/Statelift/OpIds.h"

#include "Dialect/TF/Ops.h"

#include <atomic>

namespace statelift {

OpId idOf(Operation *op) {
  auto id = op->getAttrOfType<IntegerAttr>(kOpId);
  return id ? static_cast<OpId>(id.getValue().getLimitedValue(INT64_MAX)) : 0;
}

OpId numberOps(Operation *root) {
  static std::atomic<OpId> next = 1;
  OpId first = next;
  Builder builder(root->getContext());
  root->walk([&](Operation *op) {
    // No split is ever made at a constant or a terminator, and they are most of
    // a graph.
    bool isPlain =
        isa<tf::ConstOp>(op) || op->hasTrait<OpTrait::IsTerminator>();
    if (!isPlain && !op->hasAttr(kOpId))
      op->setAttr(kOpId, builder.getI64IntegerAttr(next++));
  });
  return first;
}

} // namespace statelift
