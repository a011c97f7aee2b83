// What a lowered function goes through to run outside the engine.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace statelift {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Export/Passes.h.inc"

/// What --statelift-report-checks does. Gives the messages that the new last
/// result counts in, or none if it added no result.
std::vector<std::string> reportChecks(func::FuncOp function);

/// What --statelift-keep-nan does.
void keepNan(func::FuncOp function);

/// What --statelift-make-portable does.
void makePortable(func::FuncOp function);

} // namespace statelift
