// Plain evaluation of StableHLO, an element at a time. It folds constants in
// the lowering, and is the reference that the engine is tested against.
#pragma once

#include "Base/Checks.h"
#include "Dialect/StableHLO/Ops.h"
#include "Evaluator/BackwardSlice.h"
#include "statelift/Tensor.h"

namespace statelift {

using Tensors = SmallVector<Tensor, 2>;

/// Whether the evaluator implements `op`. It lacks the complex ops and the
/// heavy numerical ones, which only the engine has.
bool canEvaluate(Operation *op);

/// Returns the results of an op that captures no values. Throws Error if a
/// check fails.
Tensors evaluate(Operation *op, ArrayRef<Tensor> operands);

/// Returns the values that a region yields. The region must capture none.
Tensors evaluate(Region &region, ArrayRef<Tensor> arguments);

/// Returns one element of the result of `op`, before it is rounded or wrapped
/// to the result's dtype.
Scalar evaluateElement(hlo::ElementwiseOp op, ArrayRef<Scalar> operands);

/// How a statelift.sizes op is read. A result that is made from samples holds
/// only for the call that is being compiled.
enum class SizesAre : bool { Pinned, Sampled };

/// Evaluates `value` from its backward `slice`, given a tensor for each of the
/// slice's inputs.
Tensor evaluateSlice(Value value, const BackwardSlice &slice,
                     ArrayRef<Tensor> inputs = {},
                     SizesAre openSizes = SizesAre::Pinned);

/// Returns zero if `value` is denormal in `dtype`, and otherwise `value`. The
/// engine's arithmetic treats its inputs and results so.
Scalar flushDenormal(Scalar value, DType dtype);

} // namespace statelift
