#include "Sizes/SizeProgramBuilder.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <gtest/gtest.h>
#include <random>

namespace statelift {
namespace {

class TwoOpenSizes : public ::testing::Test {
protected:
  /// Whether the guards let a call with these two sizes use the code.
  static bool admits(int64_t first, int64_t second) {
    SizeProgramBuilder builder;
    builder.addGuards();
    std::vector<int64_t> registers;
    return builder.program.run(Shape{first, second}, registers);
  }
  std::string spell(Size size) { return space.toString(size, {"a", "b"}); }

  SizeSpace space;
  Size a = space.addOpenSize(6, 2);
  Size b = space.addOpenSize(6, 2);
};

TEST_F(TwoOpenSizes, EqualFormulasNeedNoGuard) {
  EXPECT_TRUE((a + 2) * (b + 2) * 3 / (a + 2) == 3 * b + 6);
  EXPECT_TRUE(ceilDiv(ceilDiv(a, 2), 2) == ceilDiv(a, 4));
  EXPECT_TRUE(a * b > 3 && a != 1 && 2 * a != 7 && a < INT64_MAX);
  EXPECT_TRUE(maxSize(a, 1).is(a));
  EXPECT_TRUE(admits(2, 1000));
  EXPECT_FALSE(admits(1, 6));
  EXPECT_EQ(spell(2 * a * b - floorDiv(a + 3, 2) - 4),
            "2*a*b - floordiv(a + 1, 2) - 5");
}

TEST_F(TwoOpenSizes, AnAtomIsBoundedByItsOperands) {
  EXPECT_TRUE(a.isSurelyAtLeast(minSize(a, b)));
  EXPECT_TRUE(maxSize(maxSize(a, b), b).is(maxSize(a, b)));
  EXPECT_TRUE(a.isSurelyAtLeast(4 * floorDiv(a, 4)));
  EXPECT_TRUE((4 * ceilDiv(a, 4)).isSurelyAtLeast(a));
  EXPECT_FALSE(a.isSurelyAtLeast(4 * floorDiv(a, 4) + 1));
  EXPECT_FALSE(minSize(a, b).isSurelyAtLeast(a));
}

TEST_F(TwoOpenSizes, AComparisonHoldsInEveryCallThatUsesTheCode) {
  EXPECT_TRUE(a + b < 20);
  EXPECT_TRUE(a != 9);
  EXPECT_TRUE(admits(10, 9));
  EXPECT_FALSE(admits(10, 10));
  EXPECT_FALSE(admits(9, 2));
}

TEST_F(TwoOpenSizes, SizesThatMustBeEqualBecomeOne) {
  EXPECT_TRUE(a == b);
  EXPECT_TRUE((a * 3).is(b * 3));
  EXPECT_TRUE(admits(9, 9));
  EXPECT_FALSE(admits(6, 9));
}

TEST_F(TwoOpenSizes, APinnedSizeIsFixedEverywhere) {
  Size area = floorDiv(a, 2) * b;
  EXPECT_EQ((a + 1).pin(), 7);
  EXPECT_EQ(spell(area), "3*b");
  EXPECT_TRUE(admits(6, 9));
  EXPECT_FALSE(admits(7, 6));
}

/// Does random arithmetic and comparisons. Returns every size that it made, and
/// adds the answer of each comparison to `answers`.
Sizes compute(unsigned seed, Sizes sizes, std::vector<bool> &answers) {
  std::mt19937 random(seed);
  for (int step = 0; step < 14; ++step) {
    auto any = [&]() -> Size {
      return random() % 3 ? sizes[random() % sizes.size()]
                          : static_cast<int64_t>(random() % 12) - 3;
    };
    Size x = any();
    Size y = any();
    switch (random() % 12) {
    case 0:
      answers.push_back(x == y);
      break;
    case 1:
      answers.push_back(x < y);
      break;
    case 2:
      sizes.push_back(x * sizes[random() % 2]);
      break;
    case 3:
      sizes.push_back(minSize(x, y));
      break;
    case 4:
      sizes.push_back(maxSize(x, y));
      break;
    case 5:
      sizes.push_back(y != 0 ? x % y : x);
      break;
    case 6:
      sizes.push_back(y > 0 ? ceilDiv(x, y) : x);
      break;
    case 7:
    case 8:
      sizes.push_back(floorDiv(x, 2 + random() % 3));
      break;
    case 9:
      sizes.push_back(random() % 8 ? x * (random() % 5) : x.pin());
      break;
    default:
      sizes.push_back(random() % 2 ? x + y : x - y);
    }
  }
  return sizes;
}

TEST(SizeProgram, AgreesWithPlainArithmeticWhereverItsGuardsPass) {
  int numAdmitted = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SizeSpace space;
    Shape sample{2 + seed % 5, 2 + seed % 7};
    Sizes open{space.addOpenSize(sample[0], 2),
               space.addOpenSize(sample[1], 2)};
    std::vector<bool> answers;
    SizeProgramBuilder builder;
    auto results =
        llvm::map_to_vector(compute(seed, open, answers), [&](Size size) {
          return builder.registerOf(size);
        });
    builder.addGuards();
    for (int64_t index = 0; index < 144; ++index) {
      Shape actual{index / 12, index % 12};
      std::vector<int64_t> registers;
      if (!builder.program.run(actual, registers)) {
        ASSERT_NE(actual, sample) << "seed " << seed;
        continue;
      }
      ++numAdmitted;
      std::vector<bool> plainAnswers;
      Sizes plain = compute(seed, actual, plainAnswers);
      ASSERT_EQ(plainAnswers, answers) << "seed " << seed;
      for (auto [size, result] : llvm::zip_equal(plain, results))
        ASSERT_EQ(size.pin(), registers[result]) << "seed " << seed;
    }
  }
  EXPECT_GT(numAdmitted, 2000 * 30);
}

} // namespace
} // namespace statelift
