// Lowers the ops around a Unique that has been padded to a length that is known
// when compiling.
#pragma once

#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

void addPaddedUniqueRule(RuleTable &ops);

/// Emits a check that the `indices` of an op with Trait::SkipsPadding are below
/// `limit`, but for any padding. A gather clamps that, and a scatter drops it.
void checkRows(Node &n, const Expr &indices, Size limit);

/// Refuses an elementwise op that would broadcast a padded operand's first
/// axis, or match it with that of an operand which is not padded.
void requirePaddingStaysFirst(Node &n);

} // namespace statelift::lowering
