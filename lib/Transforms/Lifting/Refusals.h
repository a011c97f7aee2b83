// The errors of lifting that say what it is not meant to do, as opposed to
// those of a program that is wrong or a pass that is.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Diagnostics.h"

namespace statelift {

/// Marks `error` as such a refusal.
InFlightDiagnostic refuseToLift(InFlightDiagnostic error);
bool isRefusalToLift(Diagnostic &diagnostic);

} // namespace statelift
