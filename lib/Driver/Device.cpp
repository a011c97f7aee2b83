// Compiling only hands out a key to the program's text. The op that executes it
// knows which variables it updates, and so makes the cluster.

#include "Driver/Device.h"

#include "Catalog/Coverage.h"
#include "Catalog/HostNeeds.h"
#include "Driver/Cluster.h"
#include "Driver/Program.h"
#include "IR/Diagnostics.h"
#include "Transforms/Passes.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/xxhash.h"

namespace statelift::executor {
namespace {

/// Each updated operand, with the program's result that replaces it.
using Updates = SmallVector<std::pair<int64_t, int64_t>>;

host::HostKernel compile(tf::TPUCompileMlirOp op, Environment &environment) {
  StringRef source = op.getMlirModule().value_or("");
  std::string key = text("program ", llvm::xxh3_64bits(source));
  environment.devicePrograms[key] = source;
  // A status that says nothing, then a key of three parts for each core.
  Data results(op.getNumResults(), host::stringTensor({3}, {key, "", ""}));
  results.front() = host::zeros(DType::String, {});
  return [results](host::KernelCall &) { return results; };
}

OwningOpRef<ModuleOp> parseProgram(const std::string &source,
                                   const Updates &updates,
                                   MLIRContext *context) {
  DiagnosticCapture capture(context);
  auto module = parseSourceString<ModuleOp>(source, context, "mlir_module");
  capture.check(success(module.get() != nullptr));
  auto main = module->lookupSymbol<func::FuncOp>("main");
  require(main && main.getBody().hasOneBlock(),
          "its program needs a function @main of one block");
  for (auto function : module->getOps<func::FuncOp>())
    function.setPrivate();
  main.setPublic();
  runPipeline(*module, addNormalizePipeline);
  std::string missing = reportMissingRules(*module);
  require(missing.empty(), missing);
  require(!needsHost(main) &&
              !main.walk([](Operation *op) {
                     return WalkResult(success(!tf::takesHandles(op)));
                   })
                   .wasInterrupted(),
          "its program must be a pure function of numbers");

  main.removeArgAttrsAttr();
  llvm::SmallDenseSet<int64_t> taken;
  for (auto [operand, result] : updates) {
    require(0 <= operand && operand < main.getNumArguments() &&
                result < main.getNumResults() && taken.insert(result).second,
            "its program cannot update input ", operand, " by result ", result);
    main.setArgAttr(operand, kAliasingOutput,
                    Builder(context).getI64IntegerAttr(result));
  }
  return module;
}

Updates updatesOf(Operation *op) {
  Updates updates;
  if (!isa<tf::TPUExecuteAndUpdateVariablesOp>(op))
    return updates;
  tf::OpView view(op);
  for (auto [operand, result] :
       llvm::zip(view.intsAttr("device_var_reads_indices"),
                 view.intsAttr("device_var_updates_indices")))
    if (result >= 0)
      updates.emplace_back(operand, result);
  return updates;
}

host::HostKernel execute(Operation *op, Environment &environment,
                         Verdicts &verdicts) {
  return [&environment, updates = updatesOf(op),
          clusters = std::make_shared<LazyClusters>(environment, verdicts)](
             host::KernelCall &call) {
    std::span<const std::string> parts = call.strings(-1);
    StringRef key = parts.empty() ? StringRef() : parts[0];
    Cluster &cluster = clusters->get(key, [&] {
      require(environment.devicePrograms.contains(key),
              "its key is none that a tf._TPUCompileMlir gave");
      return parseProgram(environment.devicePrograms[key], updates,
                          environment.context.get());
    });
    host::KernelCall withoutKey({&call.input(0), &call.input(-1)}, call.journal,
                                call.threads);
    return cluster.run(withoutKey);
  };
}

} // namespace

bool isDeviceOp(Operation *op) {
  return isa<tf::TPUCompileMlirOp, tf::TPUExecuteOp,
             tf::TPUExecuteAndUpdateVariablesOp>(op) ||
         tf::opName(op) == "TPUCompileSucceededAssert";
}

host::HostKernel makeDeviceKernel(Operation *op, Environment &environment,
                                  Verdicts &verdicts) {
  if (auto compiles = dyn_cast<tf::TPUCompileMlirOp>(op))
    return compile(compiles, environment);
  if (isa<tf::TPUExecuteOp, tf::TPUExecuteAndUpdateVariablesOp>(op))
    return execute(op, environment, verdicts);
  // A program that does not compile fails where it is executed.
  return [](host::KernelCall &) { return Data(); };
}

} // namespace statelift::executor
