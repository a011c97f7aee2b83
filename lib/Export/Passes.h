// The passes that prepare a lowered function to run outside the engine.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace statelift {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Export/Passes.h.inc"

/// Runs --statelift-report-checks on `function`. Returns the messages that the
/// new last result indexes from 1, or none if there are no checks.
/// `earlier` may be an int32 argument with an error that precedes them all. The
/// result is then added in any case.
std::vector<std::string> reportChecks(func::FuncOp function,
                                      Value earlier = nullptr);

/// Runs --statelift-keep-nan on `function`.
void keepNan(func::FuncOp function);

/// Runs --statelift-make-portable on `function`.
void makePortable(func::FuncOp function);

} // namespace statelift
