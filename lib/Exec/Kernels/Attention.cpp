// A task takes a block of queries through all the keys, a block at a time, with
// a running softmax: when a query's largest score grows, what has been summed
// for it is scaled down to match. Lanes run along the queries. So the softmax
// needs no sums across lanes, and the keys and values are read where they lie.

#include "Exec/Kernels/Attention.h"

#include "Exec/Kernels/Nest.h"
#include "Exec/Kernels/Packing.h"
#include "Exec/Kernels/Tiles.h"
#include "Exec/Kernels/Workspace.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <limits>
#include <numbers>

namespace statelift::exec {
namespace {

using enum Attention::Axis;
using enum Attention::Array;
using StepKind = Attention::Step::Kind;

/// The scores of a block fill half of a first-level cache.
constexpr int64_t kBlockQueries = 64;
constexpr int64_t kBlockKeys = 16 * kTileRows;

/// Returns e to the power of `x`, which is NaN or at most zero.
template <int Lanes>
[[gnu::always_inline]] inline Vector<float, Lanes>
expOfNegative(Vector<float, Lanes> x) {
  using V = Vector<float, Lanes>;
  using Bits = Vector<uint32_t, Lanes>;
  // Adding this leaves the biased exponent of the result in the lowest bits. At
  // the limit that is zero, and so is the result.
  constexpr float kShifter = 0x1.8p23F + 127;
  constexpr float kLimit = -88;
  x = x < kLimit ? V(kLimit) : x;
  V shifted = x * std::numbers::log2e_v<float> + kShifter;
  V power = shifted - kShifter;
  V r = x - power * 0.693359375F;
  r += power * 2.12194440e-4F;
  // A minimax fit to within 1.1e-7, for |r| up to half of ln 2.
  V series = r * 8.3124852e-3F + 4.1890572e-2F;
  series = series * r + 1.6667116e-1F;
  series = series * r + 4.9999229e-1F;
  series = series * r + 1;
  series = series * r + 1;
  return series *
         __builtin_bit_cast(V, __builtin_bit_cast(Bits, shifted) << 23);
}

/// A step, with its operand for one block.
struct BlockStep {
  Attention::Step step;
  const float *operand;
  int64_t queryStride, keyStride;
};

/// Each row of these arrays has an element for each query.
struct Block {
  int64_t queries, keys, width;
  /// A row for each key, and for each of the values' columns.
  float *scores, *weighted;
  /// One row each, for all the keys so far. `kept` is zero for a query whose
  /// weights have all been masked. Those stay zero, even if the sum is not
  /// valid.
  float *maxima, *sums, *kept;
  bool isFirst;
  std::span<const BlockStep> before, after;
};

/// The columns of a block for one vector of queries.
template <int Lanes>
class Softmax {
public:
  [[gnu::always_inline]] Softmax(const Block &block, int64_t query)
      : block(block), query(query), scores(block.scores + query),
        keys(block.keys), some(block.queries - query) {}

  [[gnu::always_inline]] void run() const {
    for (const BlockStep &step : block.before)
      apply(step);
    // Starting from the least finite number, a block of minus infinities gets
    // weights of zero, and not of NaN.
    V previous = block.isFirst ? V(std::numeric_limits<float>::lowest())
                               : whole.load(block.maxima + query);
    V maximum = maximumFrom(previous);
    V sum = 0;
    update([&](V score, int64_t) {
      V weight = expOfNegative<Lanes>(score - maximum);
      sum += weight;
      return weight;
    });
    for (const BlockStep &step : block.after) {
      apply(step);
      if (step.step.kind == StepKind::Mask)
        noteKept(step);
    }
    if (!block.isFirst) {
      V shrink = expOfNegative<Lanes>(previous - maximum);
      sum += shrink * whole.load(block.sums + query);
      scaleWeighted(shrink);
    }
    whole.store(block.maxima + query, maximum);
    whole.store(block.sums + query, sum);
  }

  [[gnu::always_inline]] void normalize() const {
    scaleWeighted(1 / whole.load(block.sums + query));
  }

private:
  using V = Vector<float, Lanes>;

  [[gnu::always_inline]] void update(auto function) const {
#pragma unroll 4
    for (int64_t key = 0; key < keys; ++key) [[clang::always_inline]] {
      float *score = scores + key * kBlockQueries;
      whole.store(score, function(whole.load(score), key));
    }
  }

  [[gnu::always_inline]] void scaleWeighted(V factor) const {
    factor = whole.load(block.kept + query) == 0 ? V(1) : factor;
    float *row = block.weighted + query;
    for (int64_t left = block.width; left > 0; --left, row += kBlockQueries)
      whole.store(row, whole.load(row) * factor);
  }

  /// A NaN is skipped, since its own weight makes the query's results NaN.
  [[gnu::always_inline]] V maximumFrom(V start) const {
    V maxima[2] = {start, start};
    auto take = [&](V &maximum, int64_t key) __attribute__((always_inline)) {
      V score = whole.load(scores + key * kBlockQueries);
      maximum = score > maximum ? score : maximum;
    };
    for (int64_t key = 1; key < keys; key += 2) {
      take(maxima[0], key - 1);
      take(maxima[1], key);
    }
    take(maxima[0], keys - 1);
    return maxima[0] > maxima[1] ? maxima[0] : maxima[1];
  }

  [[gnu::always_inline]] V operandOf(const BlockStep &step, int64_t key) const {
    const float *operand =
        step.operand + query * step.queryStride + key * step.keyStride;
    return step.queryStride == 0 ? V(*operand) : some.load(operand);
  }

  [[gnu::always_inline]] void noteKept(BlockStep mask) const {
    V kept = block.isFirst ? V(0) : whole.load(block.kept + query);
    for (int64_t key = 0; key < keys; ++key)
      kept += operandOf(mask, key);
    whole.store(block.kept + query, kept);
  }

  [[gnu::always_inline]] void apply(BlockStep step) const {
    V number = step.step.number;
    if (step.step.kind == StepKind::Scale)
      update([&](V score, int64_t) { return score * number; });
    else if (step.step.kind == StepKind::Add)
      update(
          [&](V score, int64_t key) { return score + operandOf(step, key); });
    else if (step.step.kind == StepKind::Multiply)
      update(
          [&](V score, int64_t key) { return score * operandOf(step, key); });
    else
      update([&](V score, int64_t key) {
        return operandOf(step, key) == 0 ? number : score;
      });
  }

  const Block &block;
  int64_t query;
  float *scores;
  int64_t keys;
  LaneAccess<float, Lanes, false> whole;
  LaneAccess<float, Lanes, true> some;
};

/// Calls `visit` with the Softmax of each vector of queries.
void forEachSoftmax(const Block &block, auto visit) {
  withRegisters([&]<typename Registers>(Registers) {
    constexpr int kLanes = Registers::template kLanes<float>;
    for (int64_t query = 0; query < block.queries; query += kLanes)
        [[clang::always_inline]]
      visit(Softmax<kLanes>(block, query));
  });
}

class AttentionKernel : public LibraryKernel {
public:
  explicit AttentionKernel(const Attention &attention)
      : attention(attention), sizes(attention.sizes),
        addresses(attention.layouts.size()) {
    AttentionKernel::resize();
  }

  void resize() override {
    auto list = [](std::vector<int64_t> &offsets, int64_t count,
                   int64_t stride) {
      offsets.resize(count);
      for (int64_t index = 0; index < count; ++index)
        offsets[index] = index * stride;
    };
    int64_t keys = std::min(sizes[Key], kBlockKeys);
    list(rows, std::max(keys, sizes[Width]), kBlockQueries);
    list(eachQuery, kBlockQueries, strideOf(Queries, Query));
    list(alongQuery, sizes[Depth], strideOf(Queries, Depth));
    list(eachKey, keys, strideOf(Keys, Key));
    list(alongKey, sizes[Depth], strideOf(Keys, Depth));
    list(eachValue, keys, strideOf(Values, Key));
    list(alongValue, sizes[Width], strideOf(Values, Width));
    list(adjacent, kBlockQueries, 1);
  }

  void run(const KernelCall &call) override {
    // The result's address is the last, and its layout the fourth.
    std::ranges::transform(std::span(call.addresses, addresses.size()),
                           addresses.begin(),
                           [](void *at) { return static_cast<float *>(at); });
    std::rotate(addresses.begin() + Result, addresses.end() - 1,
                addresses.end());
    int64_t batch = 1;
    for (int64_t size : std::span(sizes).subspan(FirstOfBatch))
      batch *= size;
    int64_t blocks = divideRoundingUp(sizes[Query], kBlockQueries);
    int threads = threadsWorthUsing(
        static_cast<double>(batch * sizes[Query]) *
            static_cast<double>(sizes[Key] *
                                (sizes[Depth] + sizes[Width] + 16)),
        call.options.threads);
    parallelFor(batch * blocks, threads, [&](int64_t task) {
      int64_t first = task % blocks * kBlockQueries;
      runTask(task / blocks,
              {first, std::min(first + kBlockQueries, sizes[Query])});
    });
  }

private:
  int64_t strideOf(size_t array, size_t axis) const {
    return attention.layouts[array].strides[axis];
  }

  float *addressOf(size_t array, int64_t item, int64_t query) const {
    int64_t offset =
        attention.layouts[array].start + query * strideOf(array, Query);
    for (size_t axis = sizes.size(); axis-- > FirstOfBatch;) {
      offset += item % sizes[axis] * strideOf(array, axis);
      item /= sizes[axis];
    }
    return addresses[array] + offset;
  }

  void runTask(int64_t item, Range queries) const {
    Workspace workspace;
    auto [packed, scores, weighted, maxima, sums, kept, steps] =
        workspace.arrays<float, float, float, float, float, float, BlockStep>(
            sizes[Depth] * kBlockQueries, kBlockKeys * kBlockQueries,
            sizes[Width] * kBlockQueries, kBlockQueries, kBlockQueries,
            kBlockQueries, std::ssize(attention.steps));
    std::fill_n(kept, kBlockQueries, 1);
    std::span all(steps, attention.steps.size());
    for (size_t index = 0, array = FirstOfSteps; index < all.size(); ++index) {
      all[index] = {attention.steps[index]};
      if (!all[index].step.hasOperand())
        continue;
      all[index] = {attention.steps[index],
                    addressOf(array, item, queries.first),
                    strideOf(array, Query), strideOf(array, Key)};
      ++array;
    }
    Block block{queries.size(),
                0,
                sizes[Width],
                scores,
                weighted,
                maxima,
                sums,
                kept,
                /*isFirst=*/true,
                all.first(attention.numBeforeSoftmax),
                all.subspan(attention.numBeforeSoftmax)};
    // The lanes beyond the last query are computed too, and never stored.
    int64_t lanes = vectorBytes() / sizeof(float);
    int64_t columns = divideRoundingUp(queries.size(), lanes) * lanes;
    if (columns > queries.size())
      std::fill_n(packed, sizes[Depth] * kBlockQueries, 0);
    pack(addressOf(Queries, item, queries.first), alongQuery,
         std::span(eachQuery).first(queries.size()), kBlockQueries, packed);

    const float *keys = addressOf(Keys, item, 0);
    const float *values = addressOf(Values, item, 0);
    int64_t blocks = divideRoundingUp(sizes[Key], kBlockKeys);
    for (int64_t index = 0; index < blocks; ++index, block.isFirst = false) {
      Range some = Range::part(index, blocks, sizes[Key], kTileRows);
      block.keys = some.size();
      multiply(keys + some.first * strideOf(Keys, Key),
               std::span(eachKey).first(some.size()), alongKey, packed, columns,
               scores, /*accumulates=*/false);
      forEachSoftmax(block, [](const auto &softmax) { softmax.run(); });
      multiply(values + some.first * strideOf(Values, Key), alongValue,
               std::span(eachValue).first(some.size()), scores, columns,
               weighted, !block.isFirst);
      for (BlockStep &step : all)
        step.operand += some.size() * step.keyStride;
    }
    forEachSoftmax(block, [](const auto &softmax) { softmax.normalize(); });
    store(weighted, addressOf(Result, item, queries.first), queries.size());
  }

  /// `rhs` and `out` have rows of kBlockQueries.
  void multiply(const float *lhs, std::span<const int64_t> lhsRows,
                std::span<const int64_t> lhsTerms, const float *rhs,
                int64_t columns, float *out, bool accumulates) const {
    kernel.run({.depth = std::ssize(lhsTerms),
                .columns = columns,
                .lhs = lhs,
                .lhsTerms = lhsTerms.data(),
                .rhs = rhs,
                .rhsStride = kBlockQueries,
                .panelStride = kernel.width,
                .to = {out},
                .accumulates = accumulates,
                .ahead = reinterpret_cast<const char *>(rhs)},
               lhsRows, rows.data());
  }

  void store(const float *weighted, float *out, int64_t queries) const {
    std::span columns = std::span(rows).first(sizes[Width]);
    int64_t queryStride = strideOf(Result, Query);
    if (strideOf(Result, Width) == 1 && sizes[Width] <= kMaxPackedColumns)
      return pack(weighted, std::span(adjacent).first(queries), columns,
                  queryStride, out);
    for (int64_t column : columns) {
      for (int64_t query = 0; query < queries; ++query)
        out[query * queryStride] = weighted[column + query];
      out += strideOf(Result, Width);
    }
  }

  const Attention &attention;
  const std::vector<int64_t> &sizes;
  /// The operands of the run in progress, in the order of the layouts.
  std::vector<float *> addresses;
  /// The offsets of a block's rows, of each array's vectors and of the elements
  /// along one, and of adjacent elements.
  std::vector<int64_t> rows, eachQuery, alongQuery, eachKey, alongKey,
      eachValue, alongValue, adjacent;
  TileKernel<float> kernel = TileKernel<float>::forHost(/*isLanewise=*/false);
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Attention &attention) {
  return std::make_unique<AttentionKernel>(attention);
}

} // namespace statelift::exec
