// Running totals and binary search, which several families of rules use.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {

// Reductions.cpp.

/// Returns running sums or products, as `combine` is `add` or `multiply`.
Expr accumulate(const Expr &x, int64_t axis, double neutral, Update combine);

// Sorting.cpp.

/// Returns, for each of `values`, how many elements of the same row of `sorted`
/// come before it.
Expr search(const Expr &sorted, const Expr &values, bool afterEqual,
            DType dtype);

} // namespace statelift::lowering
