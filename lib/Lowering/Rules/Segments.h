// Grouping rows by ids, which counts and sparse tensors are built on too.
#pragma once

#include "Lowering/Rules/Families.h"

namespace statelift::lowering {

/// Combines the rows of `data` by their ids. Negative ids are dropped.
Expr bySegment(const Expr &data, const Expr &ids, int64_t count, double start,
               Update update);

/// Throws Error unless the three have the shapes of one sparse tensor's parts.
void requireSparse(const Expr &indices, const Expr &values, const Expr &shape);

/// The order that sorts the rows of a matrix, with equal ones as they were.
Expr orderOfRows(const Expr &matrix);
/// For each row of a matrix, how many distinct rows sort before it.
Expr rankRows(const Expr &matrix);
/// How many distinct rows a matrix has. It must be known when compiling.
int64_t countDistinctRows(const Expr &matrix);
/// The row that each of a ragged tensor's `count` values is in.
Expr rowsOfValues(const Expr &splits, int64_t count);

} // namespace statelift::lowering
