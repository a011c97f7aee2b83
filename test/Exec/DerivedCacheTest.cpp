#include "Exec/DerivedCache.h"

#include "Base/Memory.h"

#include <deque>
#include <future>
#include <gtest/gtest.h>

namespace statelift::exec {
namespace {

constexpr int64_t kBytes = 1 << 20;

/// A slot that counts its computations, and the results that are still alive.
class Counted {
public:
  explicit Counted(std::string_view recipe = "sum")
      : slot(recipe, {kBytes}, DeriveOn::FirstUse) {}

  DerivedResults *get(const std::vector<DerivedSource> &sources) {
    return slot.get(sources, [&](DerivedResults &results) {
      ++computed;
      results[0].storage = Tensor(DType::UInt8, {}, marker.get(), marker);
    });
  }

  int64_t alive() const { return marker.use_count() - 1; }

  std::shared_ptr<char> marker = std::make_shared<char>();
  DerivedSlot slot;
  int computed = 0;
};

TEST(DerivedCache, IsKeyedByTheRecipeAndEachSourceInOrder) {
  DerivedValues a, b;
  Counted first, same, other("difference");
  DerivedResults *results = first.get({{&a, kBytes}, {&b, kBytes}});
  EXPECT_EQ(same.get({{&a, kBytes}, {&b, kBytes}}), results);
  EXPECT_EQ(same.computed, 0);
  EXPECT_NE(same.get({{&b, kBytes}, {&a, kBytes}}), results);
  EXPECT_NE(other.get({{&a, kBytes}, {&b, kBytes}}), results);
}

TEST(DerivedCache, FreesAResultWhenAnySourceChangesOrEnds) {
  DerivedValues large;
  Counted counted;
  for (int round = 1; round <= 1000; ++round) {
    DerivedValues small;
    ASSERT_TRUE(counted.get({{&large, kBytes}, {&small, 4}}));
    EXPECT_EQ(counted.alive(), 1);
    if (round % 3 != 0) {
      (round % 3 == 1 ? small : large).forget();
      EXPECT_EQ(counted.alive(), 0);
    }
  }
  EXPECT_EQ(counted.computed, 1000);
  EXPECT_EQ(counted.alive(), 0);
}

TEST(DerivedCache, FreesAResultWithTheLastCodeThatUsesIt) {
  DerivedValues source;
  std::optional<Counted> counted(std::in_place);
  std::weak_ptr<char> marker = counted->marker;
  counted->get({{&source, kBytes}});
  counted.reset();
  EXPECT_TRUE(marker.expired());
}

TEST(DerivedCache, FreesWhatWasDerivedFromAResult) {
  DerivedValues source;
  Counted first, second("pack");
  second.get({{&first.get({{&source, kBytes}})->front().derived, kBytes}});
  EXPECT_EQ(second.alive(), 1);
  source.forget();
  EXPECT_EQ(second.alive(), 0);
}

TEST(DerivedCache, BoundsWhatManyForksDeriveFromOneWeight) {
  DerivedValues weight;
  std::deque<DerivedValues> scales(1000);
  Counted counted;
  for (DerivedValues &scale : scales)
    counted.get({{&scale, 4}, {&weight, kBytes}});
  EXPECT_EQ(counted.alive(), 4);
  scales.pop_front();
  EXPECT_TRUE(counted.get({{&scales.back(), 4}, {&weight, kBytes}}));
}

TEST(DerivedCache, JoiningManyWeightsLeavesRoomToPackEach) {
  std::deque<DerivedValues> weights(16);
  std::vector<DerivedSource> sources;
  for (DerivedValues &weight : weights)
    sources.push_back({&weight, kBytes});
  DerivedSlot joined("concatenate", {16 * kBytes}, DeriveOn::FirstUse);
  EXPECT_TRUE(joined.get(sources, [](DerivedResults &) {}));
  EXPECT_TRUE(Counted("pack").get({sources.front()}));
}

TEST(DerivedCache, AnOptionalValueWaitsForALaterCallOrALoop) {
  DerivedValues source;
  std::vector<DerivedSource> sources{{&source, kBytes}};
  DerivedSlot first("pack", {kBytes}, DeriveOn::Reuse);
  DerivedSlot second("pack", {kBytes}, DeriveOn::Reuse);
  auto isCached = [&](DerivedSlot &slot, uint64_t call) {
    return slot.get(sources, [](DerivedResults &) {}, call) != nullptr;
  };
  EXPECT_FALSE(isCached(first, 1));
  EXPECT_FALSE(isCached(second, 1));
  EXPECT_TRUE(isCached(second, 2));
  source.forget();
  EXPECT_FALSE(isCached(first, 3));
  EXPECT_TRUE(isCached(first, 3));
  EXPECT_TRUE(isCached(second, 3));
}

TEST(DerivedCache, RecoversFromALackOfMemory) {
  DerivedValues source;
  std::vector<DerivedSource> sources{{&source, kBytes}};
  Counted counted;
  EXPECT_THROW(
      counted.slot.get(sources, [](DerivedResults &) { failForMemory(); }),
      Error);
  EXPECT_TRUE(counted.get(sources));
  EXPECT_TRUE(counted.get(sources));
  EXPECT_EQ(counted.computed, 1);
}

TEST(DerivedCache, NeverWaitsForAnotherComputation) {
  DerivedValues source;
  std::vector<DerivedSource> sources{{&source, kBytes}};
  Counted first, second;
  first.slot.get(sources,
                 [&](DerivedResults &) { EXPECT_FALSE(second.get(sources)); });
  EXPECT_TRUE(second.get(sources));
  EXPECT_EQ(second.computed, 0);
}

TEST(DerivedCache, ForksWriteTheirOwnVariablesAtOnce) {
  DerivedValues shared;
  std::array<std::future<void>, 3> forks;
  for (std::future<void> &fork : forks)
    fork = std::async(std::launch::async, [&] {
      DerivedValues own;
      Counted counted;
      for (int round = 0; round < 500; ++round) {
        EXPECT_TRUE(counted.get({{&shared, kBytes}, {&own, 4}}));
        own.forget();
      }
      EXPECT_EQ(counted.alive(), 0);
    });
}

TEST(Constants, EqualBytesAreHeldOnce) {
  std::shared_ptr<Constant> held = internConstant("weights");
  EXPECT_EQ(internConstant(std::string("weights")), held);
  EXPECT_NE(internConstant("weightz"), held);
  EXPECT_EQ(held->storage.bytes(), "weights");
}

} // namespace
} // namespace statelift::exec
