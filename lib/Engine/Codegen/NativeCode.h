#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class Module;
class TargetMachine;
namespace orc {
class JITDylib;
} // namespace orc
} // namespace llvm

namespace statelift::engine {

/// Returns the best size of vector for a machine, or for this one.
inline int64_t vectorBytesFor(bool hasAvx512) {
  // Elsewhere, two 128-bit registers at a time keep the pipelines full.
  return hasAvx512 ? 64 : 32;
}
int64_t hostVectorBytes();

/// Returns a description of all that code for this machine depends on.
std::string describeHost();

/// Compiles a module of loops to an object file. The module is lowered in
/// place.
std::string compileForHost(ModuleOp loops);
std::string compileFor(llvm::TargetMachine &machine, ModuleOp loops);
std::string compileFor(llvm::TargetMachine &machine, llvm::Module &module);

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
