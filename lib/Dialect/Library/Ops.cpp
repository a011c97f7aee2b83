#include "Dialect/Library/Ops.h"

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
  addOperations<ContractOp>();
}

} // namespace statelift::library
