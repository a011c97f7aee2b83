// The restrictions of a TensorFlow 1 TensorArray, which
// Dialect/TF/ArrayAccess.h describes. Such a list tracks whether each item is
// unwritten, written or cleared. For any other list these functions do nothing.
// `indices` is a scalar or a vector, and must be in range.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// Returns `after` with the items at `indices` marked as written, and checks
/// that they were unwritten in `before`, the list before the write.
Lowered markWritten(Node &n, const Lowered &before, Lowered after,
                    const Expr &indices);
/// Returns `list` with the items at `indices` marked as cleared. The layout of
/// its items must be known.
Lowered markCleared(Lowered list, const Expr &indices);

/// Checks that the items at `indices` may be read. `asked` is the shape that
/// the read gives to an unwritten item.
void checkReadable(Node &n, const Lowered &list, const Expr &indices,
                   const PartialSizes &asked);

} // namespace statelift::lowering
