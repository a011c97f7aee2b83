#include "Lowering/Rules/Padding.h"

#include "Dialect/Statelift/Padding.h"
#include "Lowering/Rules/Segments.h"

namespace statelift::lowering {
namespace {

Expr paddingLike(const Expr &indices) {
  return indices.emitter().scalar(-kInfinity, indices.dtype());
}

Exprs paddedUnique(Node &n) {
  require(n[0].rank() == 1, "its input has shape ", n[0].sizes(),
          ", but must be a vector");
  Expr padding = paddingLike(n[0]);
  Expr places = rankRows(expandDims(n[0], 1));
  // A value that would pass for padding becomes another that is no index
  // either.
  return {scatterRows(broadcastTo(padding, n[0].sizes()), places,
                      max(n[0], padding + 1), replace),
          convert(places, n.resultDType(1))};
}

ArrayRef<int64_t> paddedOperands(Node &n) {
  auto padded =
      n.operation()->getAttrOfType<DenseI64ArrayAttr>(kPaddedOperands);
  return padded ? padded.asArrayRef() : ArrayRef<int64_t>();
}

} // namespace

void addPaddedUniqueRule(RuleTable &ops) {
  ops.add(kPaddedUnique, Trait::CannotFail, paddedUnique);
}

void checkRows(Node &n, const Expr &indices, Size limit) {
  // The first index is never padding, so it can be checked in its place.
  checkIndices(paddedOperands(n).empty() || indices.count() == 0
                   ? indices
                   : select(indices == paddingLike(indices),
                            at(flatten(indices), 0), indices),
               limit);
}

void requirePaddingStaysFirst(Node &n) {
  ArrayRef<int64_t> padded = paddedOperands(n);
  for (int64_t i = 0; !padded.empty() && i < n.numInputs(); ++i) {
    int64_t rank = n[padded.front()].rank();
    require(llvm::is_contained(padded, i)
                ? n[i].rank() == rank
                : n[i].rank() < rank ||
                      (n[i].rank() == rank && n[i].extent(0).is(1)),
            ErrorKind::Unsupported,
            "it broadcasts a tensor whose length depends on a Unique, which an "
            "export cannot do; call the signature with `statelift run` or from "
            "Python");
  }
}

} // namespace statelift::lowering
