// Evaluation of integer ops whose elements are sizes, some of them open. It
// turns a model's arithmetic on shapes into formulas.
#pragma once

#include "Evaluator/Evaluator.h"
#include "Sizes/Size.h"

namespace statelift {

/// Returns the elements of a statelift.sizes op, or of a constant of signed
/// integers or bools.
std::optional<Sizes> sizesIn(Value value);

/// Whether a comparison that is not the same in every call gets an answer, and
/// with it a guard.
enum class Guarding : bool { Never, AsNeeded };

/// Returns the elements of the one result of `op`, given those of its operands.
/// Returns none if they are no formulas of those. A bool is 0 or 1.
std::optional<Sizes> foldSizes(Operation *op, ArrayRef<Sizes> operands,
                               Guarding guarding);

/// Returns the elements of a value of integers or bools whose backward slice
/// has no inputs, if they are formulas. This records guards, but pins nothing.
std::optional<Sizes> foldSlice(Value value, const BackwardSlice &slice);
/// Returns the same. Where a part of the slice is no formula, this pins the
/// sizes in that part.
Sizes evaluateSizes(Value value, const BackwardSlice &slice);

} // namespace statelift
