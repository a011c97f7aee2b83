#include "Catalog/OpTraits.h"

#include "Dialect/TF/OpTable.h"
#include "Host/Kernels/Kernel.h"
#include "Lowering/Rules/RuleTable.h"

namespace statelift {

bool hasTrait(StringRef op, tf::Trait trait) {
  if (const lowering::Rule *rule = lowering::RuleTable::get().find(op))
    return includes(rule->traits, trait);
  const host::KernelEntry *kernel = host::KernelTable::get().find(op);
  return kernel && includes(kernel->traits, trait);
}

bool hasRuleOnValues(StringRef op) {
  const lowering::Rule *rule = lowering::RuleTable::get().find(op);
  return rule && rule->lower && tf::lookupOp(op) &&
         (includes(rule->traits, tf::Trait::DrawsFromStream) ||
          tf::lookupOp(op)->takesResources());
}

} // namespace statelift
