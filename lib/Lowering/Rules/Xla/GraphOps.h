#pragma once

#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

/// Adds the ops that each stand for one operation of XLA.
void addXlaRules(RuleTable &ops);

} // namespace statelift::lowering
