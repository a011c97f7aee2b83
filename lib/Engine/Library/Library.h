// The ops that libraries do better than generated loops.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Options.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <functional>

namespace statelift::engine {

/// Is given the addresses of the op's operands, then of its results. Calls may
/// overlap.
using LibraryCall = std::function<void(void *const *, const CallOptions &)>;

/// Brings large products and convolutions into the form that a library takes,
/// and the others into the form that generated loops take.
void prepareForLibrary(func::FuncOp function);

bool usesLibrary(Operation *op);
/// The call refers to nothing of `op`'s.
LibraryCall makeLibraryCall(Operation *op);

/// Whether a product is worth a call, once its operands are laid out for one.
bool isLargeProduct(hlo::DotGeneralOp dot);

enum class MatrixOrder : uint8_t { SummedLast, SummedFirst };
/// How an operand of a product is a stack of matrices, if it is one.
std::optional<MatrixOrder> matrixOrder(size_t rank, ArrayRef<int64_t> batch,
                                       ArrayRef<int64_t> summed);

bool isLargeConvolution(hlo::ConvolutionOp convolution);

LibraryCall makeProduct(hlo::DotGeneralOp dot);
LibraryCall makeConvolution(hlo::ConvolutionOp convolution);
LibraryCall makeFourierTransform(hlo::FftOp fft);

} // namespace statelift::engine
