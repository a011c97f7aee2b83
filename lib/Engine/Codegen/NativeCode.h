#pragma once

#include "Support/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace statelift::engine {

/// The size of the vectors that this machine is best served by.
int64_t hostVectorBytes();

/// A module of loops, compiled for this machine and loaded.
class NativeCode {
public:
  /// `loops` is consumed. It may call the C library, and the `callbacks`.
  NativeCode(ModuleOp loops, ArrayRef<std::pair<StringRef, void *>> callbacks);
  ~NativeCode();

  void *addressOf(StringRef function) const;

private:
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

} // namespace statelift::engine
