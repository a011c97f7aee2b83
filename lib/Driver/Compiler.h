#pragma once

#include "Driver/Environment.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace statelift {

/// Returns a context with the dialects that a model passes through.
std::unique_ptr<MLIRContext> makeContext();

/// The context of one signature's IR. Each signature has its own, so that
/// compiling one never waits for another.
struct Compiler {
  Environment &environment;
  const std::unique_ptr<MLIRContext> context = makeContext();
  /// Held to make anything in the context, and to change or copy its IR.
  std::mutex mutex;
};

/// Thrown when a variable cannot be lifted out of a cluster. The program is not
/// at fault, and may still run with that variable on the host.
class CannotLift : public Error {
public:
  explicit CannotLift(const std::string &message)
      : Error(message, ErrorKind::Unsupported) {}
};

/// Runs the passes that `build` adds, and throws their errors: as CannotLift
/// if all are refusals to lift.
void runPipeline(ModuleOp module, function_ref<void(OpPassManager &)> build);

/// Returns the one public function of a module.
func::FuncOp entryOf(ModuleOp module);

} // namespace statelift
