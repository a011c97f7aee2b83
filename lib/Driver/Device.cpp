// Compiling only hands out a key to the program's text. The op that executes it
// knows which variables it updates, and so makes the cluster.

#include "Driver/Device.h"

#include "Catalog/Coverage.h"
#include "Catalog/HostNeeds.h"
#include "Driver/Cluster.h"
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
  std::scoped_lock lock(environment.deviceProgramsMutex);
  environment.devicePrograms[key] = source;
  // The results are an empty status, and then a key of three parts for each
  // core.
  Data results(op.getNumResults(), host::stringTensor({3}, {key, "", ""}));
  results.front() = host::zeros(DType::String, {});
  return [results](host::KernelCall &) { return results; };
}

OwningOpRef<ModuleOp> parseProgram(const std::string &source,
                                   const Updates &updates,
                                   MLIRContext *context) {
  DiagnosticCapture capture(context);
  auto module = parseSourceString<ModuleOp>(source, context, "mlir_module");
  capture.check(success(module.get() != nullptr), ErrorKind::DamagedFile);
  auto main = module->lookupSymbol<func::FuncOp>("main");
  require(main && main.getBody().hasOneBlock(), ErrorKind::DamagedFile,
          "its program needs a function @main of one block");
  for (auto function : module->getOps<func::FuncOp>())
    function.setPrivate();
  main.setPublic();
  runPipeline(*module, addNormalizePipeline);
  std::string missing = reportMissingRules(*module);
  require(missing.empty(), ErrorKind::Unsupported, missing);
  require(!needsHost(main) &&
              !main.walk([](Operation *op) {
                     return WalkResult(success(!tf::takesHandles(op)));
                   })
                   .wasInterrupted(),
          ErrorKind::Unsupported,
          "its program must be a pure function of numbers");

  main.removeArgAttrsAttr();
  llvm::SmallDenseSet<int64_t> taken;
  for (auto [operand, result] : updates) {
    require(0 <= operand && operand < main.getNumArguments() &&
                result < main.getNumResults() && taken.insert(result).second,
            ErrorKind::DamagedFile, "its program cannot update input ", operand,
            " by result ", result);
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

std::string textOfProgram(StringRef key, Environment &environment) {
  std::scoped_lock lock(environment.deviceProgramsMutex);
  require(environment.devicePrograms.contains(key),
          "its key is none that a tf._TPUCompileMlir gave");
  return environment.devicePrograms[key];
}

host::HostKernel execute(Operation *op, Compiler &compiler,
                         Verdicts &verdicts) {
  auto clusters = std::make_shared<LazyClusters>(
      compiler, verdicts, [&compiler, updates = updatesOf(op)](StringRef key) {
        return parseProgram(textOfProgram(key, compiler.environment), updates,
                            compiler.context.get());
      });
  return [clusters](host::KernelCall &c) {
    std::span<const std::string> parts = c.strings(-1);
    Cluster &cluster =
        clusters->get(parts.empty() ? StringRef() : parts[0], c.call);
    host::KernelCall withoutKey({&c.input(0), &c.input(-1)}, c.call, c.threads);
    return cluster.run(withoutKey);
  };
}

} // namespace

bool isDeviceOp(Operation *op) {
  return isa<tf::TPUCompileMlirOp, tf::TPUExecuteOp,
             tf::TPUExecuteAndUpdateVariablesOp>(op) ||
         tf::opName(op) == "TPUCompileSucceededAssert";
}

host::HostKernel makeDeviceKernel(Operation *op, Compiler &compiler,
                                  Verdicts &verdicts) {
  if (auto compiles = dyn_cast<tf::TPUCompileMlirOp>(op))
    return compile(compiles, compiler.environment);
  if (isa<tf::TPUExecuteOp, tf::TPUExecuteAndUpdateVariablesOp>(op))
    return execute(op, compiler, verdicts);
  // A program that does not compile fails where it is executed.
  return [](host::KernelCall &) { return Data(); };
}

} // namespace statelift::executor
