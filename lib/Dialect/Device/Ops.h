#pragma once

#include "IR/Mlir.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"

#include "Dialect/Device/Ops.dialect.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Device/Ops.op.h.inc"
