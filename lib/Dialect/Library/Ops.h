#pragma once

#include "IR/Mlir.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Library/Ops.dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/Library/Ops.attrdef.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Library/Ops.op.h.inc"

namespace statelift::library {

/// On an argument: it is a variable that the signature never writes.
inline constexpr StringLiteral kUnwritten = "library.unwritten";
/// On a function: its float32 products may round their factors to bfloat16.
inline constexpr StringLiteral kBFloat16 = "library.bfloat16";

/// The methods of a library.convolve.
inline constexpr StringLiteral kDepthwise = "depthwise";
inline constexpr StringLiteral kWinograd = "winograd";

} // namespace statelift::library
