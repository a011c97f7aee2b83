// The shape of a list's items: what the program says of it, and the checks that
// TensorFlow makes against that.
//
// A list has facts only if its element_shape is not complete when compiling.
// The first is whether any item has been set. The second is there if a call
// computes the element_shape, and holds each size plus one.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// What a shape input says when compiling.
PartialShape partialShape(Node &n, int64_t index);

/// Gives a new list the element_shape that input `index` says.
void declareItemShape(Node &n, Lowered &list, int64_t index);

/// Checks that `list` may hold items of `shape`, which may have open sizes, and
/// notes that `count` of them are set.
void admitItems(Emitter &emit, Lowered &list, const Shape &shape,
                int64_t count = 1);

/// Checks a read of the tensors that `list` has a layout for, by the
/// element_shape in input `index`.
void checkAskedShape(Node &n, const Lowered &list, int64_t index);

/// Compiled code has a shape for the items even where no write has run. This
/// checks that one has, or else that `asked` and the list's own say it all.
void checkHasShape(Node &n, const Lowered &list, const PartialShape &asked);

} // namespace statelift::lowering
