// Shows where each TensorFlow op begins and ends in the lowered code, so that
// it can be given TensorFlow's derivative and not that of its rule's formula.
//
// A boundary is a tf.IdentityN, whose results are its first operands. It has
// the attribute `op`, which names the TensorFlow op.
//
// - An entry takes one floating tensor of the input at `input`.
// - An exit takes the op's floating results, and then its inputs as they were
//   before their entries. `outputs` and `inputs` give the position of each,
//   since a list may have several tensors. `node` says where the op is, and
//   `attributes` has those of its attributes that are plain data.
#pragma once

#include "Lowering/Builder/Lowered.h"

namespace statelift::lowering {

/// Asks for boundaries around an op. Its value is the name for them to bear.
inline constexpr StringLiteral kBoundaries = "statelift.boundaries";

/// The name of the boundaries of a custom gradient. Their results may have a
/// derivative even if they are constants.
inline constexpr StringLiteral kCustomGradientBoundaries = "CustomGradient";

using LowerOp = function_ref<std::vector<Lowered>(std::vector<Lowered>)>;

/// Returns `lower(inputs)`, between boundaries if `op` asks for them and its
/// results may depend on floating inputs that are not constants.
std::vector<Lowered> withBoundaries(Emitter &emit, Operation *op,
                                    std::vector<Lowered> inputs, LowerOp lower);

} // namespace statelift::lowering
