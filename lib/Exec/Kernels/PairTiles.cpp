// Products of bfloat16s by AVX512-BF16, which does twice the multiplications of
// a float32 instruction in the same time.

#include "Exec/Kernels/NarrowTiles.h"
#include "Exec/Kernels/Tiling.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace statelift::exec {

#if defined(__x86_64__)
namespace {

#define WITH_BFLOAT16                                                          \
  gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx512bf16"),                \
      clang::min_vector_width(512)

using Avx512 = Registers<64, 32>;
constexpr int kLanes = Avx512::kLanes<float>;
using Value = Vector<float, kLanes>;

/// It cannot be always_inline, since the generic loops that call it lack the
/// instruction until they have been inlined themselves.
[[WITH_BFLOAT16]] inline void addPairs(Value &sum, const float *lhs,
                                       const Value &rhs) {
  sum = _mm512_dpbf16_ps(sum, __builtin_bit_cast(__m512bh, rhs),
                         __builtin_bit_cast(__m512bh, _mm512_set1_ps(*lhs)));
}

/// A float only carries the bits of a pair.
struct PairProducts {
  using Sum = float;
  static constexpr bool kIsLanewise = false;
  static constexpr bool kWidens = false;

  [[gnu::always_inline]] static const float *
  rhsOf(const TermBlock<float> &block) {
    return static_cast<const float *>(block.narrowRhs);
  }

  template <typename Access>
  [[gnu::always_inline]] static void add(Value &sum, const float *lhs,
                                         const float *rhs, const Access &access,
                                         const TermBlock<float> &, int64_t) {
    addPairs(sum, lhs, access.load(rhs));
  }
};

using PairTiling = Tiling<PairProducts, Avx512>;

[[WITH_BFLOAT16]] void runPairs(const TermBlock<float> &block,
                                std::span<const int64_t> lhsRows,
                                const int64_t *outRows) {
  PairTiling(block).run<kTileRows, 4, 2, 1>(lhsRows, outRows);
}

[[WITH_BFLOAT16]] void roundRows(const float *lhs,
                                 std::span<const int64_t> rows,
                                 std::span<const int64_t> terms, int64_t stride,
                                 float *to) {
  auto *rounded = reinterpret_cast<uint16_t *>(to);
  int64_t depth = std::ssize(terms);
  for (int64_t first = 0, end = 1; first < depth; first = end++) {
    while (end < depth && terms[end] == terms[end - 1] + 1)
      ++end;
    // The lanes past the last term are zeros, and one may complete its pair.
    int64_t count = end - first;
    int64_t whole = count / kLanes * kLanes;
    int64_t padding = end == depth ? depth % 2 : 0;
    auto loaded = static_cast<__mmask16>((1 << (count - whole)) - 1);
    auto stored = static_cast<__mmask16>((1 << (count - whole + padding)) - 1);
    uint16_t *place = rounded + first;
    for (int64_t row : rows) {
      const float *from = lhs + row + terms[first];
      for (int64_t i = 0; i < whole; i += kLanes)
        _mm256_storeu_epi16(place + i,
                            _mm512_cvtneps_pbh(_mm512_loadu_ps(from + i)));
      if (stored != 0)
        _mm256_mask_storeu_epi16(
            place + whole, stored,
            _mm512_cvtneps_pbh(_mm512_maskz_loadu_ps(loaded, from + whole)));
      place += 2 * stride;
    }
  }
}

[[WITH_BFLOAT16]] void pairPanel(uint16_t *panel, int64_t depth) {
  constexpr int kWidth = PairTiling::kWidth;
  using Row = Vector<uint16_t, kWidth>;
  using Pairs = Vector<uint32_t, kWidth>;
  for (int64_t term = 0; term < depth; term += 2) {
    uint16_t *place = panel + term * kWidth;
    Row first, second = 0;
    __builtin_memcpy(&first, place, sizeof first);
    if (term + 1 < depth)
      __builtin_memcpy(&second, place + kWidth, sizeof second);
    Pairs pairs = __builtin_convertvector(first, Pairs) |
                  __builtin_convertvector(second, Pairs) << 16;
    __builtin_memcpy(place, &pairs, sizeof pairs);
  }
}

} // namespace

bool hasBFloat16Products() {
  return vectorBytes() == Avx512::kBytes &&
         __builtin_cpu_supports("avx512bf16");
}

template <>
PairKernel<float> PairKernel<float>::forHost() {
  return {runPairs, exec::roundRows, exec::pairPanel};
}

#else

bool hasBFloat16Products() { return false; }

template <>
PairKernel<float> PairKernel<float>::forHost() {
  return {};
}

#endif

} // namespace statelift::exec
