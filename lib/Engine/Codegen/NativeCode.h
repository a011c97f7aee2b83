#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm::orc {
class JITDylib;
} // namespace llvm::orc

namespace statelift::engine {

/// Returns the best size of vector for this machine.
int64_t hostVectorBytes();

/// Returns a description of all that code for this machine depends on.
std::string describeHost();

/// Compiles a module of loops to an object file. The module is lowered in
/// place.
std::string compileForHost(ModuleOp loops);

/// An object file that has been linked into the process. It may call the
/// runtime functions.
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
