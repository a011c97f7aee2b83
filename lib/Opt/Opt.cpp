#include "Opt/Opt.h"

#include "Catalog/Coverage.h"
#include "Dialect/Library/Ops.h"
#include "Engine/Passes.h"
#include "Export/Passes.h"
#include "SavedModel/ImportedOps.h"
#include "Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/thread.h"

namespace statelift {
namespace {

/// MLIR's parser, printer and walks recurse on nested regions, as our passes do
/// on calls. Only the pages that are touched cost anything.
constexpr unsigned kStackBytes = 1U << 30;

constexpr int kWrongUsage = 2;

constexpr const char *kOverview =
    R"(Runs statelift's passes on a .mlir file, as mlir-opt does.

Examples:
  statelift-opt examples/counter.mlir --statelift-normalize --statelift-bridge
  statelift-opt --list-ops
)";

void print(const OpFamilies &families) {
  for (const auto &[family, names] : families)
    llvm::outs() << family << ": " << llvm::join(names, " ") << "\n";
}

/// The code generator's flags, which come with linking it, do nothing here.
void hideFlagsOfLlvm() {
  for (auto &entry : llvm::cl::getRegisteredOptions())
    if (llvm::cl::Option *flag = entry.second;
        flag->ArgStr != "help" && flag->ArgStr != "version")
      flag->setHiddenFlag(llvm::cl::Hidden);
}

int run(int argc, char **argv, StringRef version) {
  hideFlagsOfLlvm();
  registerStateliftPasses();
  registerPipelines();
  registerExportPasses();
  engine::registerEnginePasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  DialectRegistry registry;
  registerDialects(registry);
  registry.insert<library::LibraryDialect>();
  registry.insert<arith::ArithDialect>();

  llvm::cl::opt<bool> listOps(
      "list-ops", llvm::cl::desc("List the TensorFlow ops that have rules"));
  llvm::cl::opt<bool> listHostOps(
      "list-host-ops", llvm::cl::desc("List the ops that have host kernels"));
  llvm::cl::opt<bool> listImportedOps(
      "list-imported-ops",
      llvm::cl::desc("List the ops that the import rewrites into others"));
  llvm::cl::opt<std::string> input(
      llvm::cl::Positional, llvm::cl::desc("FILE.mlir"), llvm::cl::init("-"));
  llvm::cl::opt<std::string> output(
      "o", llvm::cl::desc("Where to write the result"),
      llvm::cl::value_desc("FILE"), llvm::cl::init("-"));
  llvm::cl::SetVersionPrinter([&](llvm::raw_ostream &os) {
    os << "statelift-opt " << version << "\n";
  });
  std::string overview = registerCLIOptions(kOverview, registry);
  if (!llvm::cl::ParseCommandLineOptions(argc, argv, overview, &llvm::errs()))
    return kWrongUsage;
  if (argc == 1 && llvm::sys::Process::StandardInIsUserInput()) {
    llvm::cl::PrintHelpMessage(/*Hidden=*/false, /*Categorized=*/true);
    return kWrongUsage;
  }
  if (!listOps && !listHostOps && !listImportedOps)
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  print(listOps       ? opsWithRules()
        : listHostOps ? opsWithHostKernels()
                      : opsOfImport());
  return 0;
}

} // namespace

int optMain(int argc, char **argv, const char *version) {
  int status = 0;
  llvm::thread(std::optional(kStackBytes), [&] {
    status = run(argc, argv, version);
  }).join();
  return status;
}

} // namespace statelift
