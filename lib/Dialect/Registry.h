#pragma once

#include "mlir/IR/Dialect.h"
#include "mlir/IR/DialectRegistry.h"

namespace statelift {

/// XLA's older dialect. We only emit its control flow, in generic form, and so
/// declare none of its ops.
class MhloDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MhloDialect)

  explicit MhloDialect(mlir::MLIRContext *context)
      : Dialect(getDialectNamespace(), context,
                mlir::TypeID::get<MhloDialect>()) {
    allowUnknownOperations();
  }
  static llvm::StringRef getDialectNamespace() { return "mhlo"; }
};

/// Adds the dialects that a model passes through on its way to StableHLO.
void registerDialects(mlir::DialectRegistry &registry);

} // namespace statelift
