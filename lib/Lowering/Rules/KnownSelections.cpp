// Selections whose operands are known when compiling, and whose results are
// therefore constants.

#include "Dialect/Statelift/KnownSelections.h"
#include "Lowering/Builder/KnownValues.h"
#include "Lowering/Rules/Families.h"

#include <set>

namespace statelift::lowering {
namespace {

Expr knownWhere(Node &n) {
  n.requireRanks({kNoScalar});
  Tensor mask = knownValue(n[0] != 0, "its condition");
  const Shape &shape = mask.shape();
  Shape strides = rowMajorStrides(shape);
  ArrayRef<bool> flags = mask.as<bool>();
  Tensor positions(DType::Int64, {llvm::count(flags, true), std::ssize(shape)});
  int64_t next = 0;
  for (int64_t index : llvm::seq(mask.size()))
    if (flags[index])
      for (auto [size, stride] : llvm::zip(shape, strides))
        positions.set(next++, index / stride % size);
  return n.emit.constant(positions);
}

Exprs knownListDiff(Node &n) {
  n.requireRanks({1, 1});
  Shape given = knownIntegers(n[0], "its first list");
  Shape second = knownIntegers(n[1], "its second list");
  std::set<int64_t> removed(second.begin(), second.end());
  Shape values, positions;
  for (auto [position, value] : llvm::enumerate(given)) {
    if (removed.contains(value))
      continue;
    values.push_back(value);
    positions.push_back(static_cast<int64_t>(position));
  }
  return {n.emit.vector(values, n[0].dtype()),
          n.emit.vector(positions, n.resultDType(1))};
}

} // namespace

void addKnownSelectionRules(RuleTable &ops) {
  ops.add(kKnownWhere, Trait::CannotFail, knownWhere);
  ops.add(kKnownListDiff, Trait::CannotFail, knownListDiff);
}

} // namespace statelift::lowering
