#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm::orc {
class JITDylib;
} // namespace llvm::orc

namespace statelift::engine {

/// The size of the vectors that this machine is best served by.
int64_t hostVectorBytes();

/// All about this machine that its code depends on.
std::string describeHost();

/// The object file of a module of loops, which is consumed.
std::string compileForHost(ModuleOp loops);

/// An object file, loaded. It may call the runtime functions.
class NativeCode {
public:
  explicit NativeCode(StringRef object);
  NativeCode(const NativeCode &) = delete;
  NativeCode &operator=(const NativeCode &) = delete;
  ~NativeCode();

  void *addressOf(StringRef function) const;

private:
  llvm::orc::JITDylib *library;
};

} // namespace statelift::engine
