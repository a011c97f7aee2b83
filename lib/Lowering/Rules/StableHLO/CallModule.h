#pragma once

#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

/// Adds XlaCallModule, which runs a module of StableHLO.
void addCallModuleRule(RuleTable &ops);

} // namespace statelift::lowering
