#include "Engine/Rewrite/Epilogue.h"

namespace statelift::engine {
namespace {

/// In the order of EpilogueStep::Kind.
constexpr StringLiteral kStepNames[] = {"shift", "scale", "add", "at_least",
                                        "at_most"};

} // namespace

std::vector<EpilogueStep> Epilogue::parseSteps(ArrayAttr names,
                                               ArrayRef<double> bounds) {
  std::vector<EpilogueStep> steps;
  for (StringRef name : names.getAsValueRange<StringAttr>()) {
    steps.push_back({static_cast<EpilogueStep::Kind>(
        llvm::find(kStepNames, name) - kStepNames)});
    if (!steps.back().hasOperand())
      steps.back().bound = bounds.consume_front();
  }
  return steps;
}

ArrayAttr Epilogue::stepNames(Builder &builder) const {
  return builder.getStrArrayAttr(
      llvm::map_to_vector(steps, [](EpilogueStep step) -> StringRef {
        return kStepNames[llvm::to_underlying(step.kind)];
      }));
}

SmallVector<double> Epilogue::bounds() const {
  SmallVector<double> all;
  for (EpilogueStep step : steps)
    if (!step.hasOperand())
      all.push_back(step.bound);
  return all;
}

} // namespace statelift::engine
