#include "statelift/Tensor.h"

#include "Base/FloatMode.h"
#include "statelift/Error.h"
#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

namespace statelift {
namespace {

// Base does without LLVM, whose soft floats serve here as the reference.
TEST(Tensor, ConvertsEach16BitFloatAsLlvmDoes) {
  using llvm::APFloat;
  for (DType dtype : {DType::Float16, DType::BFloat16}) {
    const llvm::fltSemantics &semantics =
        dtype == DType::Float16 ? APFloat::IEEEhalf() : APFloat::BFloat();
    uint16_t bits = 0;
    Tensor half(dtype, {}, &bits);
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; ++pattern) {
      bits = pattern;
      double expected =
          APFloat(semantics, llvm::APInt(16, bits)).convertToDouble();
      if (ScopedFloatMode mode(FloatMode::flushing()); !std::isnan(expected))
        ASSERT_EQ(std::bit_cast<uint64_t>(std::get<double>(half.get(0))),
                  std::bit_cast<uint64_t>(expected));
      else
        ASSERT_TRUE(std::isnan(std::get<double>(half.get(0))));

      // These lower halves make ties, and their neighbours, in both types.
      for (uint32_t lower :
           {0, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001}) {
        double wide = std::bit_cast<float>(pattern << 16 | lower);
        APFloat rounded(static_cast<float>(wide));
        bool isInexact = false;
        rounded.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
        half.set(0, wide);
        ASSERT_EQ(bits, rounded.bitcastToAPInt().getZExtValue()) << wide;
      }
    }
  }
}

TEST(Tensor, ConvertsFaithfullyUpToTheEndsOfAnIntegersRange) {
  auto converts = [](int64_t value, DType dtype) {
    try {
      return static_cast<bool>(
          convertFaithfully(Tensor(DType::Int64, {}, &value), dtype));
    } catch (const Error &) {
      return false;
    }
  };
  EXPECT_TRUE(converts(-128, DType::Int8) && converts(127, DType::Int8));
  EXPECT_FALSE(converts(-129, DType::Int8) || converts(128, DType::Int8));
  EXPECT_TRUE(converts(INT64_MAX, DType::UInt64) && converts(1, DType::Bool));
  EXPECT_FALSE(converts(-1, DType::UInt64) || converts(2, DType::Bool));
}

} // namespace
} // namespace statelift
