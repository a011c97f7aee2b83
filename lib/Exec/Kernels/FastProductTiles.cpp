#include "Exec/Kernels/FastProductTiles.h"

#include "Base/Arithmetic.h"
#include "Exec/Kernels/Sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace statelift::exec::fast_product {
namespace {

constexpr int kLanes = 16;
constexpr int kVectors = kStripColumns / kLanes;
using V = Vector<float, kLanes>;
using Strip = Vector<float, kStripColumns>;

/// The terms run in triples of a pair and a plain term, and any that are left
/// over are plain. After each run of this many terms, the row and the sums
/// change their signs. The surplus does not, and so cancels that of the last
/// run.
constexpr int64_t kRunTerms = 3 * 32;

/// These are relative to the weights' usual magnitude. A column's magnitude
/// must be within this factor of it.
constexpr float kMaxColumnRatio = 4;
/// A weight counts as small if it is below the first of these, or if all the
/// strip's weights for its term are below the second.
constexpr float kSmallWeight = 1.0F / 256;
constexpr float kSmallTerm = 1.0F / 4;
/// A row's sum of squares must be within this factor of one, so that neither it
/// nor the row's scale comes near the ends of the range.
constexpr float kMaxSquares = 0x1p60F;

/// A column may have this many small weights. Random ones have a tenth as many.
float maxSmallWeights(int64_t depth) {
  return 3 + static_cast<float>(depth) / 32;
}

/// Returns the sign of its run for every `step`th term, and zero for the
/// others.
constexpr std::array<float, kMaxDepth> signsOfEvery(int64_t step) {
  std::array<float, kMaxDepth> signs{};
  for (int64_t term = 0; term < kMaxDepth; term += step)
    signs[term] = term / kRunTerms % 2 == 0 ? 1 : -1;
  return signs;
}
constexpr auto kTermSigns = signsOfEvery(1);
constexpr auto kPairSigns = signsOfEvery(3);

/// The tiles need 32 registers of 16 lanes, so no other code is made.
void withWideRegisters(auto work) {
  withRegisters([&]<typename Registers>(Registers) {
    if constexpr (Registers::template kLanes<float> == kLanes)
        [[clang::always_inline]]
      work();
  });
}

[[gnu::always_inline]] inline float sumOf(Strip lanes) {
  V half = lanes.lo + lanes.hi;
  auto quarter = half.lo + half.hi;
  auto eighth = quarter.lo + quarter.hi;
  return (eighth.x + eighth.z) + (eighth.y + eighth.w);
}

template <int Rows>
[[gnu::always_inline]] inline void
runTile(const StripProduct &product, int64_t first, int64_t count,
        const char *&ahead, int64_t aheadStep) {
  Sums<float, kLanes, Rows, kVectors, false> sums;
  // With too few rows, the last is computed and stored more than once.
  const RowFacts *facts[Rows];
  int64_t out[Rows];
  const float *lhs[Rows];
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
    int64_t index =
        first + (Rows > 4 ? row : std::min<int64_t>(row, count - 1));
    facts[row] = &product.rows[index];
    out[row] = facts[row]->out;
    lhs[row] = product.scaledRows + index * kRowStride;
#pragma unroll
    for (int lane = 0; lane < kStripColumns; lane += kLanes)
      __builtin_prefetch(product.to.out + out[row] + lane, /*rw=*/1);
  }

  const float *rhs = product.strip;
  // The sums have the sign that the rows have in the run at hand.
  float sign = 1;
  int64_t term = 0;
  while (true) {
    int64_t end = std::min(term + kRunTerms, product.depth);
#pragma nounroll
    for (; term + 3 <= end; term += 3, rhs += 3 * kPanelWidth) {
      sums.forEach([&](V &sum, int row, int lane) {
        const float *a = lhs[row] + term;
        const float *b = rhs + lane;
        // In this order, the compiler keeps each sum in one register.
        sum += a[2] * sums.load(b + 2 * kPanelWidth);
        sum += (a[0] + sums.load(b + kPanelWidth)) * (a[1] + sums.load(b));
      });
      __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
      __builtin_prefetch(ahead + aheadStep, /*rw=*/0, /*locality=*/2);
      ahead += 2 * aheadStep;
    }
    if (end == product.depth)
      break;
    sums.forEach([](V &sum, int, int) { sum = -sum; });
    sign = -sign;
  }
#pragma nounroll
  for (; term < product.depth; ++term, rhs += kPanelWidth)
    sums.forEach([&](V &sum, int row, int lane) {
      sum += lhs[row][term] * sums.load(rhs + lane);
    });

  sums.forEach([&](V &sum, int row, int lane) {
    V surplus = sums.load(&product.facts.surplus[lane]) + facts[row]->surplus;
    sum = (sign * sum - surplus) * facts[row]->unscale;
  });
  if (product.accumulates)
    sums.add(product.to.out, out);
  sums.finish(product.to, 0, out);
}

} // namespace

bool pays() {
#if defined(__x86_64__)
  // From Zen 4 on, there are as many adders for these vectors as multipliers.
  return vectorBytes() == sizeof(V) && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

StripFacts examineStrip(const float *strip, int64_t depth, float magnitude) {
  StripFacts facts;
  withWideRegisters([&] {
    LaneAccess<float, kStripColumns, false> whole;
    auto weightsOf = [&](int64_t term) __attribute__((always_inline)) {
      return whole.load(strip + term * kPanelWidth);
    };
    Strip surplus = 0;
    for (int64_t term = 0; term + 3 <= depth; term += 3)
      surplus += kPairSigns[term] * weightsOf(term) * weightsOf(term + 1);
    whole.store(facts.surplus.data(), surplus);

    Strip sizes = 0;
    Strip squares = 0;
    Strip numSmall = 0;
    float numSmallTerms = 0;
    for (int64_t term = 0; term < depth; ++term) {
      Strip size = __builtin_elementwise_abs(weightsOf(term));
      sizes += size;
      squares += size * size;
      numSmall = size < kSmallWeight * magnitude ? numSmall + 1 : numSmall;
      if (!__builtin_reduce_or(size >= kSmallTerm * magnitude)) [[unlikely]]
        ++numSmallTerms;
    }
    // Products of whole numbers are expected to be exact.
    bool isWhole = true;
    for (int64_t term = 0; isWhole && term < depth; ++term)
      isWhole = !__builtin_reduce_or(
          weightsOf(term) != __builtin_elementwise_trunc(weightsOf(term)));
    float count = static_cast<float>(depth);
    float most = kMaxColumnRatio * magnitude;
    facts.isEven =
        !isWhole && __builtin_reduce_and(
                        (sizes >= count * magnitude / kMaxColumnRatio) &
                        (squares <= count * most * most) &
                        (numSmall + numSmallTerms <= maxSmallWeights(depth)));
  });
  return facts;
}

bool scaleRow(const float *row, int64_t depth, float magnitude, float *to,
              RowFacts &facts) {
  bool isEven = false;
  withWideRegisters([&] {
    Strip sizes = 0;
    Strip squares = 0;
    Strip surplus = 0;
    auto measure = [&](Strip x) __attribute__((always_inline)) {
      sizes += __builtin_elementwise_abs(x);
      squares += x * x;
    };
    // The last term of a triple is plain, so a pair never reads past the row.
    int64_t paired = depth / 3 * 3 - 1;
    forEachVector<float, kStripColumns>(paired, [&](auto access, int64_t term) {
      Strip x = access.load(row + term);
      measure(x);
      surplus +=
          x * access.load(&kPairSigns[term]) * access.load(row + term + 1);
    });
    measure(LaneAccess<float, kStripColumns, true>(depth - paired)
                .load(row + paired));

    // This ratio is n for a row of n equal elements and zeros.
    float size = sumOf(sizes);
    float square = sumOf(squares);
    isEven = size * size >= 2 * maxSmallWeights(depth) * square &&
             square > 1 / kMaxSquares && square < kMaxSquares;
    if (!isEven)
      return;
    constexpr int kBias = 127;
    constexpr int kMantissaBits = 23;
    float ratio = magnitude * magnitude * static_cast<float>(depth) / square;
    int exponent =
        ((std::bit_cast<int32_t>(ratio) >> kMantissaBits) - kBias + 1) >> 1;
    auto scale = std::bit_cast<float>((kBias + exponent) << kMantissaBits);
    facts.unscale = std::bit_cast<float>((kBias - exponent) << kMantissaBits);
    facts.surplus = sumOf(surplus) * scale * scale;
    forEachVector<float, kLanes>(depth, [&](auto access, int64_t term) {
      access.store(to + term, access.load(row + term) *
                                  access.load(&kTermSigns[term]) * scale);
    });
  });
  return isEven;
}

void multiplyStrip(const StripProduct &product) {
  withWideRegisters([&] {
    int64_t rows = std::ssize(product.rows);
    int64_t tiles = divideRoundingUp(rows, kMaxRows);
    const char *ahead = static_cast<const char *>(product.ahead);
    int64_t step = std::min(
        divideRoundingUp(product.aheadBytes, product.depth / 3 * 2 * tiles),
        kCacheLine);
    // The tiles are as even as they can be, since short ones are slow.
    int64_t height = rows / tiles;
    int64_t numTaller = rows % tiles;
    for (int64_t first = 0; first < rows;) {
      int64_t count = height + (numTaller-- > 0);
      switch (count) {
        // clang-format off
      case 8:  runTile<8>(product, first, count, ahead, step); break;
      case 7:  runTile<7>(product, first, count, ahead, step); break;
      case 6:  runTile<6>(product, first, count, ahead, step); break;
      case 5:  runTile<5>(product, first, count, ahead, step); break;
      default: runTile<4>(product, first, count, ahead, step); break;
        // clang-format on
      }
      first += count;
    }
  });
}

} // namespace statelift::exec::fast_product
