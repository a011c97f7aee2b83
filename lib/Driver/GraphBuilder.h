#pragma once

#include "Driver/Compiler.h"
#include "Driver/Verdicts.h"
#include "Host/Graph.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::executor {

/// Whether the executor can run an op that has no rule.
bool runsOnHost(Operation *op);

/// Returns the graph of a function whose islands each wrap one op, with those
/// of the functions that it runs. Throws Error.
Graph buildGraph(func::FuncOp function, Compiler &compiler, Verdicts &verdicts);

} // namespace statelift::executor
