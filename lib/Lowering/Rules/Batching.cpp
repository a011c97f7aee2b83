// The ops with which a server gathers requests into batches. Here each call is
// a batch of its own, so what is left of them is the padding.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Returns the least allowed size that holds `rows`, or else the largest. It is
/// a formula, so the rows stay open.
Size paddedRows(Size rows, Dims allowed) {
  Size padded = allowed.front();
  for (auto [size, next] : llvm::zip(allowed, allowed.drop_front()))
    padded += (next - size) * minSize(maxSize(rows - size, 0), 1);
  return padded;
}

/// Pads `x` with copies of its first row, since zeros may not be valid inputs.
Expr padRows(const Expr &x, Size padded) {
  Size rows = x.extent(0);
  if (padded.is(rows))
    return x;
  if (rows == 0)
    return x.emitter().zeros(joinSizes({padded, x.sizes().dropFront()}),
                             x.dtype());
  Expr row = x.emitter().iota(padded, 0);
  return take(x, select(row < rows, row, 0), 0);
}

Exprs batch(Node &n) {
  n.ignore(
      {"max_enqueued_batches", "container", "shared_name", "batching_queue"});
  Size rows = n.tensor(0, kNoScalar).extent(0);
  int64_t limit = n.intAttr("max_batch_size");
  require(rows <= limit, "it is given ", rows,
          " rows, but its max_batch_size is ", limit,
          "; pass fewer in each call");
  Size padded = rows;
  if (Shape allowed = n.intsAttr("allowed_batch_sizes"); !allowed.empty()) {
    require(allowed.front() > 0 && allowed.back() <= INT32_MAX &&
                std::ranges::is_sorted(allowed),
            "its allowed_batch_sizes must be positive, and rise");
    padded = paddedRows(rows, allowed);
    // A BatchFunction then calls its function on several full batches.
    if (allowed.back() < limit)
      padded += allowed.back() * maxSize(ceilDiv(rows, allowed.back()) - 1, 0);
  }
  Exprs results;
  for (int64_t index : llvm::seq(n.numInputs())) {
    Expr x = n.tensor(index, kNoScalar);
    require(x.extent(0) == rows, "its inputs have ", rows, " and ", x.extent(0),
            " rows, but must all have the same");
    results.push_back(padRows(x, padded));
  }
  // The index has a row for each request: its id, its first row and its end.
  results.push_back(reshape(n.emit.vector({0, 0, rows}, DType::Int64), {1, 3}));
  results.push_back(n.emit.number(0, DType::Int64));
  return results;
}

/// Returns the one row of the index in input 1.
Sizes requestOf(Node &n) {
  n.ignore({"container", "shared_name"});
  require(n[1].sizes() == Sizes{1, 3}, ErrorKind::Unsupported,
          "its batch_index has shape ", n[1].sizes(),
          ", but a batch holds just one call; take the index from Batch");
  return n.sizes(1);
}

/// The import of a BatchFunction adds a fourth input, which is the number of
/// rows that the function must return.
Expr unbatch(Node &n) {
  Sizes request = requestOf(n);
  Expr x = n.tensor(0, kNoScalar);
  if (n.numInputs() > 3)
    require(x.extent(0) == n.size(3), "the function returns ", x.extent(0),
            " rows for a batch of ", n.size(3), "; return a row for each");
  return sliceAxis(x, 0, request[1], request[2]);
}

} // namespace

void addBatchingRules(RuleTable &ops) {
  ops.add("Batch", Trait::OnlyMovesElements, batch);
  ops.add("Unbatch", Trait::OnlyMovesElements, unbatch);
  ops.add("UnbatchGrad", Trait::OnlyMovesElements, [](Node &n) {
    requestOf(n);
    return n[2];
  });
}

} // namespace statelift::lowering
