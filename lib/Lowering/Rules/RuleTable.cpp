#include "Lowering/Rules/RuleTable.h"

#include "Lowering/Rules/Families.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::lowering {

RuleTable::RuleTable() {
  // The names are the headings of docs/ops.md. Files may share one.
  constexpr std::pair<const char *, void (*)(RuleTable &)> kFamilies[] = {
      {"Activations and losses", addActivationRules},
      {"Blocks and layouts", addBlockRules},
      {"Checks", addCheckRules},
      {"Convolutions", addConvolutionRules},
      {"Elementwise", addElementwiseRules},
      {"Fourier transforms", addFourierRules},
      {"Gather and scatter", addGatherScatterRules},
      {"Image colours", addColourRules},
      {"Image crops", addCropRules},
      {"Image resizing", addResizingRules},
      {"Linear algebra", addLinearAlgebraRules},
      {"Lists and optionals", addListRules},
      {"Lists and optionals", addOptionalRules},
      {"Matrix bands", addBandRules},
      {"Normalization", addNormalizationRules},
      {"Optimizers", addOptimizerRules},
      {"Pooling", addPoolingRules},
      {"Products", addProductRules},
      {"Quantization", addQuantizationRules},
      {"Random numbers", addRandomRules},
      {"Reductions and scans", addReductionRules},
      {"Segments and counts", addSegmentRules},
      {"Segments and counts", addCountRules},
      {"Shapes", addShapeRules},
      {"Slices", addSliceRules},
      {"Slices", addStridedSliceRules},
      {"Sorting and searching", addSortingRules},
      {"Sparse tensors", addSparseRules},
      {"Special functions", addSpecialRules},
      {"Special functions", addGammaRules},
  };
  for (auto [name, addRules] : kFamilies) {
    family = name;
    addRules(*this);
  }
}

const RuleTable &RuleTable::get() {
  static const RuleTable table;
  return table;
}

const Rule *RuleTable::find(StringRef name) const {
  auto found = rules.find(name);
  return found == rules.end() ? nullptr : &found->second;
}

void RuleTable::insert(StringRef names, const Rule &rule) {
  for (StringRef name : llvm::split(names, ' '))
    rules[name] = rule;
}

void RuleTable::add(StringRef names, std::function<Results(Node &)> rule) {
  insert(names, {std::move(rule), false, family});
}

void RuleTable::addWidened(StringRef names,
                           std::function<Results(Node &)> rule) {
  insert(names, {std::move(rule), true, family});
}

void RuleTable::addUnary(StringRef names, Expr (*function)(Expr)) {
  addWidened(names, [function](Node &n) { return function(n[0]); });
}

} // namespace statelift::lowering
