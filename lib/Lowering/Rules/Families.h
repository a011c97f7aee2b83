// Each family of ops has a file here, and a function that adds its rules.
#pragma once

#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

void addActivationRules(RuleTable &ops);
void addAudioRules(RuleTable &ops);
void addBandRules(RuleTable &ops);
void addBatchingRules(RuleTable &ops);
void addBlockRules(RuleTable &ops);
void addCheckRules(RuleTable &ops);
void addColourRules(RuleTable &ops);
void addConvolutionRules(RuleTable &ops);
void addCountRules(RuleTable &ops);
void addCropRules(RuleTable &ops);
void addCudnnParameterRules(RuleTable &ops);
void addCudnnRules(RuleTable &ops);
void addDeviceRules(RuleTable &ops);
void addElementwiseRules(RuleTable &ops);
void addFourierRules(RuleTable &ops);
void addGammaRules(RuleTable &ops);
void addGatherScatterRules(RuleTable &ops);
void addKnownSelectionRules(RuleTable &ops);
void addLinearAlgebraRules(RuleTable &ops);
void addListRules(RuleTable &ops);
void addMorphologyRules(RuleTable &ops);
void addNormalizationRules(RuleTable &ops);
void addOptimizerRules(RuleTable &ops);
void addOptionalRules(RuleTable &ops);
void addPoolingRules(RuleTable &ops);
void addProductRules(RuleTable &ops);
void addQuantizationRules(RuleTable &ops);
void addRandomRules(RuleTable &ops);
void addRecurrentBlockRules(RuleTable &ops);
void addReductionRules(RuleTable &ops);
void addResizingRules(RuleTable &ops);
void addSegmentRules(RuleTable &ops);
void addShapeRules(RuleTable &ops);
void addSliceRules(RuleTable &ops);
void addSortingRules(RuleTable &ops);
void addSparseRules(RuleTable &ops);
void addSpecialRules(RuleTable &ops);
void addStridedSliceRules(RuleTable &ops);
void addStructureRules(RuleTable &ops);
void addWarpRules(RuleTable &ops);

} // namespace statelift::lowering
