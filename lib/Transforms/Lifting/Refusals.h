// A refusal is an error of lifting about a valid program that lifting does not
// handle. The driver can still run such a program on the host, so it must tell
// refusals from the errors of an invalid program or a faulty pass.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Diagnostics.h"

namespace statelift {

/// Marks `error` as a refusal, and returns it.
InFlightDiagnostic refuseToLift(InFlightDiagnostic error);
bool isRefusalToLift(Diagnostic &diagnostic);

} // namespace statelift
