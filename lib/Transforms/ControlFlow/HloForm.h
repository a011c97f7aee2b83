// Makes TensorFlow's region branches and loops meet the constraints of
// StableHLO's.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Makes the predicate one boolean, and gives each value one type on all paths.
/// A loop is also made to carry the values that it captured. Returns `op`, or
/// the op that has replaced it.
Operation *conformToHlo(Operation *op);

/// Moves the regions of an op that conformToHlo has returned into a new op of
/// `dialect`. The caller redirects the uses of `op` and erases it.
Operation *moveToDialect(Operation *op, StringRef dialect, ValueRange operands,
                         TypeRange results);

} // namespace statelift
