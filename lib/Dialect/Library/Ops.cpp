#include "Dialect/Library/Ops.h"

#include "Dialect/StableHLO/Ops.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Dialect/Library/Ops.dialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/Library/Ops.attrdef.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Library/Ops.op.cpp.inc"

namespace statelift::library {

void LibraryDialect::initialize() {
  addAttributes<NestAttr>();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Library/Ops.op.cpp.inc"
      >();
}

LogicalResult DeriveOp::verifyRegions() {
  if (getBody().front().back().getOperandTypes() != getResultTypes())
    return emitOpError("must have the types that its body returns");
  if ((*this)->getParentOfType<hlo::WhileOp>() ||
      (*this)->getParentOfType<DeriveOp>())
    return emitOpError("may not be within a loop or another derivation");
  return success();
}

} // namespace statelift::library
