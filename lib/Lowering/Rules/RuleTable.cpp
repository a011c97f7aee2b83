#include "Lowering/Rules/RuleTable.h"

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Padding.h"
#include "Lowering/Rules/StableHLO/CallModule.h"
#include "Lowering/Rules/Xla/GraphOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::lowering {

RuleTable::RuleTable() {
  // The names are the headings of docs/ops.md. Files may share one.
  constexpr std::pair<const char *, void (*)(RuleTable &)> kFamilies[] = {
      {"Activations and losses", addActivationRules},
      {"Audio", addAudioRules},
      {"Batching", addBatchingRules},
      {"Blocks and layouts", addBlockRules},
      {"Checks", addCheckRules},
      {"Convolutions", addConvolutionRules},
      {"Devices and replicas", addDeviceRules},
      {"Elementwise", addElementwiseRules},
      {"Fourier transforms", addFourierRules},
      {"Gather and scatter", addGatherScatterRules},
      {"Image colours", addColourRules},
      {"Image crops", addCropRules},
      {"Image morphology", addMorphologyRules},
      {"Image resizing", addResizingRules},
      {"Image warps", addWarpRules},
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
      {"Recurrent layers", addCudnnParameterRules},
      {"Recurrent layers", addCudnnRules},
      {"Recurrent layers", addRecurrentBlockRules},
      {"Reductions and scans", addReductionRules},
      {"Segments and counts", addSegmentRules},
      {"Segments and counts", addCountRules},
      {"Segments and counts", addPaddedUniqueRule},
      {"Segments and counts", addKnownSelectionRules},
      {"Shapes", addShapeRules},
      {"Slices", addSliceRules},
      {"Slices", addStridedSliceRules},
      {"Sorting and searching", addSortingRules},
      {"Sparse tensors", addSparseRules},
      {"Special functions", addSpecialRules},
      {"Special functions", addGammaRules},
      {"Variables and control flow", addStructureRules},
      {"XLA and JAX", addXlaRules},
      {"XLA and JAX", addCallModuleRule},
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
  for (StringRef name : llvm::split(names, ' ')) {
    rules[name] = rule;
    rules[name].traits = rule.traits | sharedTraits;
  }
}

void RuleTable::addAllWith(Trait traits, function_ref<void()> addRules) {
  llvm::SaveAndRestore sharing(sharedTraits, traits);
  addRules();
}

void RuleTable::add(StringRef names, Trait traits, Formula formula) {
  insert(names, {std::move(formula), traits, /*widens=*/false, family});
}

void RuleTable::addWidened(StringRef names, Formula formula) {
  insert(names, {std::move(formula), Trait::None, /*widens=*/true, family});
}

void RuleTable::addUnary(StringRef names, Trait traits,
                         Expr (*function)(Expr)) {
  insert(names, {[function](Node &n) { return function(n[0]); }, traits,
                 /*widens=*/true, family});
}

void RuleTable::addRemovedByPasses(StringRef names, Trait traits) {
  add(names, traits, nullptr);
}

} // namespace statelift::lowering
