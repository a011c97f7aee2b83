// The traits at the ops' entries agree with TensorFlow's registry.

#include "Catalog/OpTraits.h"

#include "Catalog/Coverage.h"
#include "Dialect/TF/OpTable.h"

#include <gmock/gmock.h>

namespace statelift {
namespace {

using tf::Trait;

std::set<std::string> opsIn(const OpFamilies &families) {
  std::set<std::string> all;
  for (const auto &[family, names] : families)
    all.insert(names.begin(), names.end());
  return all;
}

TEST(OpTraits, ComeFromRulesAndFromKernels) {
  EXPECT_TRUE(hasTrait("ResourceGather", Trait::OnlyReadsResources));
  EXPECT_TRUE(hasTrait("LookupTableFindV2", Trait::OnlyReadsResources));
  EXPECT_FALSE(hasTrait("ResourceScatterUpdate", Trait::OnlyReadsResources));
  EXPECT_FALSE(hasTrait("LookupTableInsertV2", Trait::OnlyReadsResources));
  EXPECT_FALSE(hasTrait("NoSuchOp", Trait::OnlyReadsResources));
}

TEST(OpTraits, ExactlyTheRandomRulesDrawFromAStream) {
  for (const std::string &op : opsIn(opsWithRules())) {
    const tf::OpSignature &signature = *tf::lookupOp(op);
    EXPECT_EQ(hasTrait(op, Trait::DrawsFromStream),
              signature.stateful && signature.hasAttribute("seed2") &&
                  !op.starts_with("CudnnRNN"))
        << op;
  }
}

TEST(OpTraits, AnOpThatOnlyReadsTakesAResourceAndHasAResult) {
  std::set<std::string> ops = opsIn(opsWithRules());
  ops.merge(opsIn(opsWithHostKernels()));
  for (const std::string &op : ops) {
    if (!hasTrait(op, Trait::OnlyReadsResources))
      continue;
    EXPECT_TRUE(tf::lookupOp(op)->takesResources()) << op;
    EXPECT_FALSE(tf::lookupOp(op)->outputs.empty()) << op;
  }
}

TEST(OpTraits, OnlyVariableOpsWithAFormulaAreLoweredOnValues) {
  for (StringRef op : {"ResourceApplyAdam", "VariableShape", "RandomUniform"})
    EXPECT_TRUE(hasRuleOnValues(op)) << op.str();
  for (StringRef op : {"ReadVariableOp", "Shape", "LookupTableFindV2", "Yield"})
    EXPECT_FALSE(hasRuleOnValues(op)) << op.str();
}

TEST(OpTraits, TheKindOfATableFollowsFromTheRegistry) {
  auto kindOfTable = [](StringRef op) {
    tf::TableKind kind = tf::tableMadeBy(op).value();
    return std::array{kind.isAnonymous, kind.isMutable, kind.isDense,
                      kind.holdsVectors};
  };
  using testing::ElementsAre;
  EXPECT_THAT(kindOfTable("HashTableV2"), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(kindOfTable("AnonymousHashTable"), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(kindOfTable("MutableDenseHashTableV2"), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(kindOfTable("MutableHashTableOfTensorsV2"),
              ElementsAre(0, 1, 0, 1));
  EXPECT_FALSE(tf::tableMadeBy("LookupTableSizeV2"));
  EXPECT_FALSE(tf::tableMadeBy("VarHandleOp"));
}

} // namespace
} // namespace statelift
