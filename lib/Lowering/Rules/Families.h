// Each family of ops has a file here, and a function that adds its rules.
#pragma once

#include "Lowering/Node.h"

namespace statelift::lowering {

void addActivationRules(RuleTable &ops);
void addBandRules(RuleTable &ops);
void addBlockRules(RuleTable &ops);
void addCheckRules(RuleTable &ops);
void addColourRules(RuleTable &ops);
void addConvolutionRules(RuleTable &ops);
void addCropRules(RuleTable &ops);
void addElementwiseRules(RuleTable &ops);
void addFourierRules(RuleTable &ops);
void addGatherScatterRules(RuleTable &ops);
void addLinearAlgebraRules(RuleTable &ops);
void addListRules(RuleTable &ops);
void addNormalizationRules(RuleTable &ops);
void addOptimizerRules(RuleTable &ops);
void addPoolingRules(RuleTable &ops);
void addProductRules(RuleTable &ops);
void addQuantizationRules(RuleTable &ops);
void addRandomRules(RuleTable &ops);
void addReductionRules(RuleTable &ops);
void addResizingRules(RuleTable &ops);
void addSegmentRules(RuleTable &ops);
void addShapeRules(RuleTable &ops);
void addSliceRules(RuleTable &ops);
void addSortingRules(RuleTable &ops);
void addSparseRules(RuleTable &ops);
void addSpecialRules(RuleTable &ops);

/// Rounds down, as Python's `//` and `%` do. Neither checks for zero.
Expr floorDivide(Expr a, Expr b);
Expr floorModulo(Expr a, Expr b);
Expr sign(Expr x);

/// How a scatter combines what is there with an update.
using Update = Expr (*)(Expr, Expr);
Expr replace(Expr old, Expr update);
Expr add(Expr old, Expr update);
Expr multiply(Expr old, Expr update);
Expr larger(Expr old, Expr update);
Expr smaller(Expr old, Expr update);
/// Combines `updates` into the `rows` of `x`, and skips those that it lacks.
Expr scatterRows(const Expr &x, const Expr &rows, const Expr &updates,
                 Update update);

} // namespace statelift::lowering
