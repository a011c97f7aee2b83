#pragma once

#include "IR/Attributes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace statelift::hlo {

/// What an elementwise op computes, so that its consumers can switch on it.
enum class Function : uint8_t {
  // clang-format off
  Abs, Bitcast, Ceil, Convert, Cos, Exp, Expm1, Floor, Log, Log1p, Logistic,
  Negate, Not, Round, Rsqrt, Sin, Sqrt, Tan, Tanh,
  Add, And, Atan2, Divide, Maximum, Minimum, Multiply, Or, Power, Remainder,
  ShiftLeft, ShiftRightArithmetic, ShiftRightLogical, Subtract, Xor,
  Compare, Select,
  // clang-format on
};

LogicalResult verifyShape(Operation *op);
Sizes inferElementwise(Operation *op, Function function, StringRef kinds);

/// Returns the dimensions below `rank` that are in neither list, in order.
std::vector<int64_t> otherDimensions(size_t rank, ArrayRef<int64_t> first,
                                     ArrayRef<int64_t> second = {});
/// Returns the `items` at the given `positions`.
std::vector<int64_t> pick(ArrayRef<int64_t> items, ArrayRef<int64_t> positions);

/// Returns the extent of `size` elements that lie `dilation` apart.
Size dilated(Size size, int64_t dilation);

/// Returns the precision_config that makes accelerators compute products in
/// full precision, as a CPU does.
ArrayAttr fullPrecision(MLIRContext *context);

/// Returns the elements of `value` if it is a stablehlo.constant, and otherwise
/// null.
DenseElementsAttr constantOf(Value value);

} // namespace statelift::hlo

#include "Dialect/StableHLO/Ops.dialect.h.inc"
#include "Dialect/StableHLO/Ops.enum.h.inc"
#include "Dialect/StableHLO/Ops.op-interface.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/StableHLO/Ops.attrdef.h.inc"
#define GET_OP_CLASSES
#include "Dialect/StableHLO/Ops.op.h.inc"
