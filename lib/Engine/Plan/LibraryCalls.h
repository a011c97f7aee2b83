// The ops that precompiled code does better than generated loops.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Options.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <functional>

namespace statelift::engine {

/// Is given the addresses of the op's operands, then of its results. Calls may
/// overlap.
using LibraryCall = std::function<void(void *const *, const CallOptions &)>;

/// Turns large products and convolutions into `library.contract` ops, and
/// brings the others into the form that generated loops take.
void prepareForLibrary(func::FuncOp function);

/// Such an op fails only for lack of memory, and has no effect but its results.
bool usesLibrary(Operation *op);
/// The call refers to nothing of `op`'s.
LibraryCall makeLibraryCall(Operation *op);

LibraryCall makeFourierTransform(hlo::FftOp fft);
LibraryCall makeSort(hlo::SortOp sort);

} // namespace statelift::engine
