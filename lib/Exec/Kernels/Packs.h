// Vectors of real or complex elements, for use within `withRegisters`.
#pragma once

#include "Exec/Kernels/Complex.h"
#include "Exec/Kernels/Vectors.h"

#include <utility>

namespace statelift::exec {

/// `Count` elements, as they lie in memory.
template <typename T, int Count>
struct Pack {
  static constexpr int kLanes = Count * sizeof(T) / sizeof(RealOf<T>);
  using Lanes = Vector<RealOf<T>, kLanes>;

  [[gnu::always_inline]] static Lanes load(const T *from) {
    Lanes lanes;
    __builtin_memcpy(&lanes, from, sizeof lanes);
    return lanes;
  }

  [[gnu::always_inline]] static void store(T *to, Lanes lanes) {
    __builtin_memcpy(static_cast<void *>(to), &lanes, sizeof lanes);
  }

  [[gnu::always_inline]] static Lanes times(Lanes x, T factor) {
    if constexpr (kIsComplex<T>)
      return x * factor.real() + turned(x) * factor.imag();
    else
      return x * factor;
  }

  // The rest are for complex elements.

  [[gnu::always_inline]] static Lanes timesEach(Lanes x, Lanes factors) {
    return x * pick<0, 0>(factors) + turned(x) * pick<1, 1>(factors);
  }

  [[gnu::always_inline]] static Lanes conjugated(Lanes x) {
    return x * repeated(1, -1);
  }

  /// Multiplies each element by i.
  [[gnu::always_inline]] static Lanes turned(Lanes x) {
    return pick<1, 0>(x) * repeated(-1, 1);
  }

private:
  using Indices = std::make_integer_sequence<int, kLanes>;

  /// Gives each element the two of its own parts that have these indices.
  template <int First, int Second>
  [[gnu::always_inline]] static Lanes pick(Lanes x) {
    return
        [&]<int... Lane>(std::integer_sequence<int, Lane...>)
            __attribute__((always_inline)) {
              return __builtin_shufflevector(
                  x, x, (Lane / 2 * 2 + (Lane % 2 == 0 ? First : Second))...);
            }(Indices());
  }

  [[gnu::always_inline]] static Lanes repeated(RealOf<T> real,
                                               RealOf<T> imaginary) {
    Lanes lanes = real;
    lanes.odd = imaginary;
    return lanes;
  }
};

/// Covers the elements from `first` to `end` with packs of `Count`, and what is
/// left with ever smaller ones. `visit` takes a Pack and its position.
template <typename T, int Count, typename Visit>
[[gnu::always_inline]] inline void forEachPack(int64_t first, int64_t end,
                                               Visit visit) {
  for (; first + Count <= end; first += Count) [[clang::always_inline]]
    visit(Pack<T, Count>(), first);
  if constexpr (Count > 1) {
    if (first < end)
      forEachPack<T, Count / 2>(first, end, visit);
  }
}

} // namespace statelift::exec
