// The form of a signature that JAX differentiates. It has the boundaries of
// Lowering/Boundaries.h around each op, and no checks.
#pragma once

#include "Driver/WholeProgram.h"

namespace statelift {

/// Takes a signature as it was imported, since normalizing it drops what only a
/// gradient needs. Two things that are no ops get boundaries too:
///
/// - "CustomGradient" takes a result of a node that has one, and then the
///   node's inputs.
/// - "ReadAfterWrite" takes a read of a variable that may have been assigned.
///   TensorFlow's gradients do not follow assignments.
///
/// The boundaries of arithmetic on the rows of a padded Unique bear "Padded".
WholeProgram differentiableProgram(OwningOpRef<ModuleOp> imported,
                                   const Variables &variables);

/// Removes the checks of the lowered function, and describes each loop by the
/// attributes `statelift.node` and, where its counters bound its trips,
/// `statelift.max_trips` and `statelift.is_exact`.
void finishDifferentiable(func::FuncOp lowered);

} // namespace statelift
