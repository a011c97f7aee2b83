#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Builders.h"
#include "statelift/Specs.h"

namespace statelift {

/// Builds a run-time check that two inputs which name the same tensor of `node`
/// have the same shape and the same bits. A session would silently use either
/// one. Throws Error.
void assertSameInputs(OpBuilder &builder, StringRef node,
                      const TensorSpec &firstInput, Value first,
                      const TensorSpec &secondInput, Value second);

} // namespace statelift
