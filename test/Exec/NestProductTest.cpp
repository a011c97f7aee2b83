// The matrix kernel against plain loops. `make test` runs this for each of the
// instruction sets, NEON's too.

#include "Exec/Kernels/NestProduct.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <gtest/gtest.h>
#include <random>

namespace statelift::exec {
namespace {

struct Format {
  DType dtype;
  Widening widening;
};

constexpr Format kFormats[] = {
    {DType::Float32, Widening::Cast},  {DType::Float16, Widening::Cast},
    {DType::BFloat16, Widening::Cast}, {DType::BFloat16, Widening::None},
    {DType::Int8, Widening::Scale},    {DType::Int8, Widening::Affine},
    {DType::Int8, Widening::Shift},    {DType::UInt8, Widening::Shift},
    {DType::UInt8, Widening::Affine}};

/// A product with a bias and a ReLU. Its numbers are small and whole, so every
/// format holds them, and every order of summing gives the same.
struct Product {
  Product(Format format, int64_t rows, int64_t terms, int64_t columns)
      : format(format), rows(rows), terms(terms), columns(columns),
        lhs(numbers(rows * terms, -8, 8)),
        rhs(numbers(terms * columns, isUnsigned() ? 0 : -128,
                    isUnsigned() ? 255 : 127)),
        scale(numbers(columns, -2, 2)), shift(numbers(columns, -9, 9)),
        offset(numbers(columns, -9, 9)), bias(numbers(columns, -99, 99)) {}

  bool isUnsigned() const { return format.dtype == DType::UInt8; }

  static std::vector<float> numbers(int64_t count, int least, int most) {
    static std::minstd_rand random; // NOLINT(bugprone-random-generator-seed)
    std::vector<float> all(count);
    for (float &number : all)
      number = static_cast<float>(
          std::uniform_int_distribution(least, most)(random));
    return all;
  }

  std::vector<std::byte> storedRhs() const {
    std::vector<std::byte> bytes(rhs.size() * sizeOf(format.dtype));
    std::byte *place = bytes.data();
    auto put = [&](auto element) {
      std::memcpy(place, &element, sizeof element);
      place += sizeof element;
    };
    for (float number : rhs) {
      if (format.dtype == DType::Float32)
        put(number);
      else if (format.dtype == DType::Float16)
        put(static_cast<_Float16>(number));
      else if (format.dtype == DType::BFloat16)
        put(static_cast<uint16_t>(std::bit_cast<uint32_t>(number) >> 16));
      else
        put(static_cast<uint8_t>(static_cast<int>(number)));
    }
    return bytes;
  }

  Nest nest() const {
    return {{},
            {{rows, {isTransposed ? 1 : terms, 0, columns}},
             {columns, {0, isTransposed ? terms : 1, 1}},
             {terms, {isTransposed ? rows : 1, isTransposed ? 1 : columns}}}};
  }

  std::vector<float> expected() const {
    std::vector<float> out;
    std::vector<Axis> axes = nest().axes;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        float sum = bias[column];
        for (int64_t term = 0; term < terms; ++term) {
          float w = rhs[column * axes[1].step.rhs + term * axes[2].step.rhs];
          if (format.widening == Widening::Scale)
            w *= scale[column];
          if (format.widening == Widening::Shift)
            w = (w + shift[column]) * scale[column];
          if (format.widening == Widening::Affine)
            w = (w + shift[column]) * scale[column] + offset[column];
          sum += lhs[row * axes[0].step.lhs + term * axes[2].step.lhs] * w;
        }
        out.push_back(sum < 0 ? 0 : sum);
      }
    }
    return out;
  }

  std::vector<float> run(int threads, bool packs) const {
    static constexpr EpilogueStep kSteps[] = {{EpilogueStep::Kind::Shift},
                                              {EpilogueStep::Kind::AtLeast, 0}};
    NestProduct<float> product(nest(), columns, format.dtype, format.widening);
    std::vector<std::byte> stored = storedRhs();
    // The padding of a panel may hold anything, and these bytes are NaNs.
    std::vector packed(packs ? product.packedBytes() : 0, std::byte{0xff});
    if (!packed.empty())
      product.packAll(stored.data(), packed.data(), threads);
    std::vector<float> out(rows * columns, -1);
    NestProduct<float>::Arrays arrays{
        lhs.data(), stored.data(), {out.data(), kSteps, {bias.data()}}};
    std::array operands{scale.data(), shift.data(), offset.data()};
    std::copy_n(operands.begin(), numOperandsOf(format.widening),
                arrays.wideningOperands.begin());
    product.run(arrays, packed.empty() ? nullptr : packed.data(), threads);
    return out;
  }

  Format format;
  int64_t rows, terms, columns;
  bool isTransposed = false;
  std::vector<float> lhs, rhs, scale, shift, offset, bias;
};

class EachFormat : public testing::TestWithParam<Format> {};
INSTANTIATE_TEST_SUITE_P(NestProduct, EachFormat, testing::ValuesIn(kFormats));

TEST_P(EachFormat, CoversEveryShapeOfTile) {
  for (int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 19}) {
    for (int64_t columns : {2, 4, 7, 8, 13, 16, 24, 32, 41, 56, 64, 200}) {
      Product product(GetParam(), rows, 3 + (rows + columns) % 16, columns);
      ASSERT_EQ(product.run(1, rows % 2 == 0), product.expected())
          << rows << " by " << columns;
    }
  }
}

TEST_P(EachFormat, CoversSeveralBlocksAndTasks) {
  for (Product product :
       {Product(GetParam(), 1, 771, 530), Product(GetParam(), 101, 389, 70)}) {
    for (bool isTransposed : {false, true}) {
      product.isTransposed = isTransposed;
      std::vector<float> expected = product.expected();
      EXPECT_EQ(product.run(1, /*packs=*/false), expected);
      EXPECT_EQ(product.run(3, /*packs=*/true), expected);
    }
  }
}

TEST_P(EachFormat, RoundsARowAlikeWhateverRunsBesideIt) {
  Product many(GetParam(), 98, 401, 66);
  for (std::vector<float> *numbers : {&many.lhs, &many.scale})
    for (float &number : *numbers)
      number /= 7;
  std::vector<float> all = many.run(1, /*packs=*/false);
  for (int64_t rows : {1, 2, 11, 40}) {
    Product few = many;
    few.rows = rows;
    std::vector<float> some = few.run(2, /*packs=*/true);
    EXPECT_TRUE(std::equal(some.begin(), some.end(), all.begin())) << rows;
  }
}

TEST_P(EachFormat, PassesNaNAndInfinityToTheirRowsAlone) {
  Product product(GetParam(), 7, 35, 90);
  product.lhs[35] = std::numeric_limits<float>::quiet_NaN();
  product.lhs[4 * 35 - 1] = std::numeric_limits<float>::infinity();
  std::vector<float> actual = product.run(1, /*packs=*/true);
  std::vector<float> expected = product.expected();
  for (size_t i = 0; i < actual.size(); ++i)
    ASSERT_TRUE(std::isnan(expected[i]) ? std::isnan(actual[i])
                                        : actual[i] == expected[i])
        << i;
}

TEST(NestProduct, SumsLanewiseAndInDoubles) {
  constexpr int64_t kRows = 9, kTaps = 7, kColumns = 43;
  std::vector<double> lhs, rhs;
  std::ranges::copy(Product::numbers((kRows + kTaps) * kColumns, -9, 9),
                    std::back_inserter(lhs));
  std::ranges::copy(Product::numbers(kTaps * kColumns, -9, 9),
                    std::back_inserter(rhs));
  for (int64_t lane : {0, 1}) {
    int64_t tap = lane == 0 ? 1 : kColumns;
    std::vector<double> out(kRows * kColumns), expected = out;
    Nest nest{{},
              {{kRows, {kColumns, 0, kColumns}},
               {kColumns, {lane, 1, 1}},
               {kTaps, {tap, kColumns}}}};
    NestProduct<double>(nest, kColumns)
        .run({lhs.data(), rhs.data(), {out.data()}}, nullptr, 1);
    for (int64_t i = 0; i < kRows * kColumns; ++i)
      for (int64_t k = 0, column = i % kColumns; k < kTaps; ++k)
        expected[i] += lhs[i - column + column * lane + k * tap] *
                       rhs[k * kColumns + column];
    EXPECT_EQ(out, expected);
  }
}

} // namespace
} // namespace statelift::exec
