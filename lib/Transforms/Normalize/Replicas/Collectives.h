// A collective is an op whose result on one replica depends on which replica
// that is, or on the operands of the others.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Builders.h"

namespace statelift {

bool isCollective(Operation *op);

/// Whether all of the `replicas` get the same result from a collective.
bool givesOneResult(Operation *op, size_t replicas);

/// Emits plain ops that compute a collective's result for each replica.
/// `operands` has the op's operands on each replica. Fails with a diagnostic.
FailureOr<SmallVector<Value>>
expandCollective(OpBuilder &builder, Operation *op,
                 ArrayRef<SmallVector<Value>> operands);

} // namespace statelift
