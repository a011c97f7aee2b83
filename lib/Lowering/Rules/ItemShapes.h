// The shape of a list's items: what the program declares, and the checks that
// TensorFlow makes against that.
//
// A list has `facts` only if its element_shape is not complete at compile time.
// The first fact is whether any item has been set. The second exists if the
// element_shape is computed at run time, and holds each size plus one, so that
// zero means an unknown size.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// Returns as much of the shape in input `index` as is known at compile time.
PartialSizes partialShape(Node &n, int64_t index);

/// Sets the element_shape of a new list from input `index`.
void declareItemShape(Node &n, Lowered &list, int64_t index);

/// Checks that `list` may hold items of `shape`, which may have unknown sizes,
/// and records that `count` such items are set.
void admitItems(Emitter &emit, Lowered &list, const Sizes &shape,
                Size count = 1);

/// Checks that the element_shape of a read, in input `index`, fits the items of
/// `list`. Their layout must already be known.
void checkAskedShape(Node &n, const Lowered &list, int64_t index);

/// Checks that some write has given the items their shape, or else that `asked`
/// and the list's declared shape together are complete. TensorFlow raises
/// otherwise, whereas compiled code always has a shape for the items.
void checkHasShape(Node &n, const Lowered &list, const PartialSizes &asked);

} // namespace statelift::lowering
