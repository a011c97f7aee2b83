#include "Transforms/Merge/TPUForm.h"

#include "Dialect/Device/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Merge/OutputAliases.h"
#include "mlir/Parser/Parser.h"

namespace statelift {
namespace {

/// Marks the aliases in the serialized module that `key` was compiled from.
void markCompiledModule(Value key, ArrayRef<MergedVariable> variables) {
  while (key.hasOneUse() && key.getDefiningOp<device::LaunchOp>())
    key = tf::yieldedBy(key.getDefiningOp()->getRegion(
        0))[cast<OpResult>(key).getResultNumber()];
  auto compile = key.getDefiningOp<tf::TPUCompileMlirOp>();
  if (!compile || !key.hasOneUse() || compile.getProgram().size() != 1)
    return;
  ScopedDiagnosticHandler quiet(key.getContext(), [](Diagnostic &) {});
  auto module = parseSourceString<ModuleOp>(
      compile.getMlirModule().value_or("").str(), key.getContext());
  auto main = module ? module->lookupSymbol<func::FuncOp>("main") : nullptr;
  if (!main)
    return;
  markAliases(main, variables);
  std::string serialized;
  llvm::raw_string_ostream os(serialized);
  module->print(os);
  compile.setMlirModule(serialized);
}

} // namespace

Operation *toUpdatingForm(tf::TPUExecuteOp execute,
                          ArrayRef<MergedVariable> variables) {
  SmallVector<int64_t> reads;
  SmallVector<int64_t> updates;
  for (const MergedVariable &variable : variables) {
    reads.push_back(variable.operand);
    updates.push_back(variable.assign ? int64_t{variable.result} : -1);
  }
  markCompiledModule(execute.getKey(), variables);
  OpBuilder builder(execute);
  auto merged = tf::TPUExecuteAndUpdateVariablesOp::create(
      builder, execute.getLoc(), execute.getResultTypes(), execute.getArgs(),
      execute.getKey(), builder.getI64ArrayAttr(reads),
      builder.getI64ArrayAttr(updates));
  execute.replaceAllUsesWith(merged);
  execute.erase();
  return merged;
}

} // namespace statelift
