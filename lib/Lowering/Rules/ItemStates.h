// The rules of a TensorFlow 1 array, which Dialect/TF/ArrayAccess.h describes.
// Beside its items, such a list has a state for each. For any other list these
// functions do nothing. The indices are a scalar or a vector, and are in range.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// `after`, which is `before` with the items at `indices` written.
Lowered markWritten(Node &n, const Lowered &before, Lowered after,
                    const Expr &indices);
/// `list` must have a layout for its items.
Lowered markCleared(Lowered list, const Expr &indices);

/// `asked` is the shape that the read gives to an unwritten item.
void checkReadable(Node &n, const Lowered &list, const Expr &indices,
                   const PartialShape &asked);

} // namespace statelift::lowering
