// How the engine reasons about sizes that may be open. What it rewrites and
// plans never depends on their samples, so that specialized and general code
// round alike. A choice that is right for all sizes reads their typical values.
#pragma once

#include "IR/Attributes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Returns a fixed size as it is, and a usual magnitude for an open one. That
/// is more than one.
int64_t typicalSize(Size size);
int64_t typicalCount(const Sizes &shape);
int64_t typicalCount(Value value);
int64_t typicalBytes(Value value);

Size bytesOf(Value value);

/// Returns the quotient if the divisor is positive, and their formulas show
/// that there is no remainder.
std::optional<Size> exactQuotient(Size dividend, Size divisor);

/// Whether all of `sizes` are zero in every call.
bool areZeros(const Sizes &sizes);

/// Whether an open size appears in `op`, or in an op within it.
bool mentionsOpenSize(Operation *op);

/// Spells each size as the guards have shown it to be, so that equal formulas
/// make equal types and attributes.
void resolveSizes(func::FuncOp function);

/// Has small windows read past the pads and slices that do nothing at the
/// samples, as SAME padding does for an even size. The function is then only
/// for the samples.
void skipIdlePadding(func::FuncOp function);

/// Splits each statelift.sizes op into ops of one element, which kernels take
/// as numbers.
void splitSizesOps(func::FuncOp function);

} // namespace statelift::engine
