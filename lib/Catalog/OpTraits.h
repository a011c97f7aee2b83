// What passes may ask about an op by its TensorFlow name. The answers come from
// the op's entry in the table of rules or the table of host kernels. Both
// tables are constant once built, so any thread may ask.
#pragma once

#include "Dialect/TF/Traits.h"
#include "IR/Mlir.h"

namespace statelift {

/// Whether the op's entry states `trait`. An op that has both a rule and a host
/// kernel takes its traits from the rule. An op that has neither has no traits.
bool hasTrait(StringRef op, tf::Trait trait);

/// Whether the op accesses variables, and its rule takes their values in place
/// of their handles.
bool hasRuleOnValues(StringRef op);

} // namespace statelift
