#pragma once

#include "IR/Mlir.h"

namespace statelift {

/// Marks a Placeholder that the import has put in place of an op that it cannot
/// run. The value is the name of that op, which a refusal shows.
inline constexpr StringLiteral kStandsFor = "statelift.stands_for";

} // namespace statelift
