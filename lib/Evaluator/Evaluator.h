// Plain evaluation of StableHLO, an element at a time. It folds constants in
// the lowering, and is the reference that the engine is tested against.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Evaluator/BackwardSlice.h"
#include "statelift/Tensor.h"

namespace statelift {

using Tensors = SmallVector<Tensor, 2>;

/// False for the ops of heavy numerics, which only the engine has.
bool canEvaluate(Operation *op);

/// The results of an op that captures no values. Throws Error if a check fails.
Tensors evaluate(Operation *op, ArrayRef<Tensor> operands);

/// What a region that captures no values returns.
Tensors evaluate(Region &region, ArrayRef<Tensor> arguments);

/// One element of the result of `op`, before it is stored in the result's
/// dtype.
Scalar evaluateElement(hlo::ElementwiseOp op, ArrayRef<Scalar> operands);

/// The value that `slice` was taken for, given each of the slice's inputs.
Tensor evaluateSlice(Value value, const Slice &slice,
                     ArrayRef<Tensor> inputs = {});

/// Zero if `value` is denormal in `dtype`, as arithmetic takes and gives it.
Scalar flushDenormal(Scalar value, DType dtype);

/// The error of a statelift.check.
std::string checkFailure(StringRef message, ArrayRef<Tensor> witnesses);

} // namespace statelift
