#include "Model/Opt.h"

#include "Engine/Passes.h"
#include "Lowering/Lowering.h"
#include "Runtime/Host/Kernel.h"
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

using Families = std::map<std::string, std::vector<std::string>>;

Families hostOps() {
  Families families;
  for (const auto &[name, kernel] : host::KernelTable::get().all())
    families[kernel.family].push_back(name.str());
  for (auto &[family, names] : families)
    llvm::sort(names);
  return families;
}

void print(const Families &families) {
  for (const auto &[family, names] : families)
    llvm::outs() << family << ": " << llvm::join(names, " ") << "\n";
}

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
  llvm::cl::opt<bool> listHostOps(
      "list-host-ops", llvm::cl::desc("List the ops that have host kernels"));
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "statelift's passes", registry);
  if (!listOps && !listHostOps)
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  print(listOps ? supportedOps() : hostOps());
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
