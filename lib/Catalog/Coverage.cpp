#include "Catalog/Coverage.h"

#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "Host/Kernels/Kernel.h"
#include "Lowering/Rules/RuleTable.h"

namespace statelift {
namespace {

/// Leaves out the ops that exist only in the tf dialect, such as tf.Yield.
template <typename Entry>
OpFamilies byFamily(const StringMap<Entry> &entries) {
  OpFamilies families;
  for (const auto &[name, entry] : entries)
    if (tf::lookupOp(name))
      families[entry.family].push_back(name.str());
  for (auto &[family, names] : families)
    llvm::sort(names);
  return families;
}

} // namespace

bool hasRule(Operation *op) {
  if (tf::opName(op).empty())
    return !isa_and_present<executor::ExecutorDialect>(op->getDialect()) &&
           !isa<device::ReplicateOp, device::ParallelExecuteOp>(op);
  return lowering::RuleTable::get().find(tf::originalName(op)) != nullptr;
}

OpFamilies opsWithRules() { return byFamily(lowering::RuleTable::get().all()); }

OpFamilies opsWithHostKernels() {
  return byFamily(host::KernelTable::get().all());
}

} // namespace statelift
