// TensorFlow's branches and loops of regions, held to StableHLO's rules.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Makes the predicate one boolean, and gives each value one type on all paths.
/// A loop also comes to carry what it captured. Gives the op, or the one that
/// has replaced it.
Operation *makeStrict(Operation *op);

/// Moves the regions of a strict op into a new one of `dialect`. The caller
/// redirects the uses of `op` and erases it.
Operation *moveToDialect(Operation *op, StringRef dialect, ValueRange operands,
                         TypeRange results);

} // namespace statelift
