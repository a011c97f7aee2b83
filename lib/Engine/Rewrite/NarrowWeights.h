// Has contractions read narrow weights as they are stored, in place of a copy
// in float32 that each call would write.
#pragma once

#include "Engine/Rewrite/Contract.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Whether `value` is a weight of 8 or 16 bits that has been cast, or
/// dequantized, to float32.
bool isWidenedWeight(Value value);

/// Whether the right operand, or the narrow one that will take its place, is
/// kept from call to call. It is then packed only once.
bool hasLastingRhs(const Contract &contract);

/// Gives each library.contract its narrow right operand, if it has one. If the
/// function is marked library.bfloat16, those that gain by it are rounded.
void narrowContractions(func::FuncOp function);

} // namespace statelift::engine
