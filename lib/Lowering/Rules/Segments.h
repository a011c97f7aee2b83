// Grouping rows by ids, which counts and sparse tensors are built on too.
#pragma once

#include "Lowering/Rules/Families.h"

namespace statelift::lowering {

/// Combines the rows of `data` by their ids. Negative ids are dropped.
Expr bySegment(const Expr &data, const Expr &ids, Size count, double start,
               Update update);

/// Throws Error unless the three have the shapes of one sparse tensor's parts.
void requireSparse(const Expr &indices, const Expr &values, const Expr &shape);

/// Returns whether each row of one matrix sorts before that of another.
Expr precedes(const Expr &a, const Expr &b);
/// Stably sorts the rows of a matrix, lexicographically. Returns it, and then
/// `companions` with their rows in the same order.
Exprs sortByRows(const Expr &matrix, const Exprs &companions);
/// Returns, for each row of a matrix, the number of distinct rows that sort
/// before it.
Expr rankRows(const Expr &matrix);
/// Does the same for a matrix whose rows are in order.
Expr rankSortedRows(const Expr &sorted);
/// Returns the number of distinct rows of a matrix, which must be known when
/// compiling.
int64_t countDistinctRows(const Expr &matrix);
/// Returns the row of each of a ragged tensor's `count` values.
Expr rowsOfValues(const Expr &splits, Size count);

} // namespace statelift::lowering
