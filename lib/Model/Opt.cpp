#include "Model/Opt.h"

#include "Engine/Passes.h"
#include "Lowering/Lowering.h"
#include "Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/thread.h"

namespace statelift {
namespace {

/// MLIR's parser, printer and walks recurse on nested regions, as our passes do
/// on calls. Only the pages that are touched cost anything.
constexpr unsigned kStackBytes = 1U << 30;

int run(int argc, char **argv) {
  registerStateliftPasses();
  registerPipelines();
  engine::registerEnginePasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  DialectRegistry registry;
  registerDialects(registry);
  registry.insert<arith::ArithDialect>();

  llvm::cl::opt<bool> listOps(
      "list-ops", llvm::cl::desc("List the TensorFlow ops that have rules"));
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "statelift's passes", registry);
  if (!listOps)
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  for (const auto &[family, names] : supportedOps())
    llvm::outs() << family << ": " << llvm::join(names, " ") << "\n";
  return 0;
}

} // namespace

int optMain(int argc, char **argv) {
  int status = 0;
  llvm::thread(std::optional(kStackBytes), [&] {
    status = run(argc, argv);
  }).join();
  return status;
}

} // namespace statelift
