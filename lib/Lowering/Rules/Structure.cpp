// The ops that give a program its structure: variables, calls, branches, loops
// and identities. The passes remove them all before the lowering, so their
// entries have traits but no formula.

#include "Lowering/Rules/Families.h"

namespace statelift::lowering {

void addStructureRules(RuleTable &ops) {
  ops.addRemovedByPasses("VarHandleOp AssignVariableOp");
  ops.addRemovedByPasses("ReadVariableOp VarIsInitializedOp",
                         Trait::OnlyReadsResources);
  ops.addRemovedByPasses("DestroyResourceOp",
                         Trait::DestroysResource | Trait::OrdersAllEffects);

  ops.addRemovedByPasses("PartitionedCall StatefulPartitionedCall");
  ops.addRemovedByPasses("If IfRegion Case CaseRegion While WhileRegion");
  ops.addRemovedByPasses("Yield", Trait::PassesConstantStrings);
  ops.addRemovedByPasses("Identity IdentityN", Trait::CannotFail);
}

} // namespace statelift::lowering
