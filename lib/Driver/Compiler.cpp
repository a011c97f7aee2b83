#include "Driver/Compiler.h"

#include "Base/ProcessForks.h"
#include "Dialect/Registry.h"
#include "IR/Diagnostics.h"
#include "Transforms/Lifting/Refusals.h"

namespace statelift {

std::unique_ptr<MLIRContext> makeContext() {
  ForkBarrier barrier;
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  return context;
}

void runPipeline(ModuleOp module, function_ref<void(OpPassManager &)> build) {
  ForkBarrier barrier;
  PassManager passes(module.getContext());
  build(passes);
  DiagnosticCapture capture(module.getContext());
  int numErrors = 0;
  int numRefusals = 0;
  ScopedDiagnosticHandler count(module.getContext(), [&](Diagnostic &error) {
    numErrors += error.getSeverity() == DiagnosticSeverity::Error;
    numRefusals += isRefusalToLift(error);
    // This passes the diagnostic on to the next handler, which is `capture`.
    return failure();
  });
  try {
    capture.check(passes.run(module), ErrorKind::Unsupported);
  } catch (const Error &error) {
    if (numRefusals > 0 && numRefusals == numErrors)
      throw CannotLift(error.what());
    throw;
  }
}

func::FuncOp entryOf(ModuleOp module) {
  return *llvm::find_if(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.isPublic(); });
}

} // namespace statelift
