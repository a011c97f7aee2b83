#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Builders.h"
#include "statelift/Specs.h"

namespace statelift {

/// Builds a check that two inputs, which both name a tensor of `node`, have the
/// same shape and the same bits. A session would take either one. Throws Error.
void assertSameInputs(OpBuilder &builder, StringRef node,
                      const TensorSpec &firstInput, Value first,
                      const TensorSpec &secondInput, Value second);

} // namespace statelift
