// A vector kernel is written once, for any width, and compiled for each
// instruction set. All that it calls must be always_inline, since only the
// function that it is inlined into names the instruction set.
#pragma once

#include <cstdint>

namespace statelift::exec {

inline constexpr int64_t kCacheLine = 64;

template <typename T, int Lanes>
using Vector [[clang::ext_vector_type(Lanes)]] = T;

/// The vector registers of an instruction set.
template <int Bytes, int Count>
struct Registers {
  static constexpr int kBytes = Bytes;
  static constexpr int kCount = Count;
  template <typename T>
  static constexpr int kLanes = Bytes / sizeof(T);
};

/// Returns the width of the widest vectors that the kernels may use here.
int vectorBytes();

#if defined(__x86_64__)
template <typename Work>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,f16c"),
  clang::min_vector_width(512)]] void runWithAvx512(Work work) {
  [[clang::always_inline]] work(Registers<64, 32>());
}

template <typename Work>
[[gnu::target("avx2,fma,f16c")]] void runWithAvx2(Work work) {
  [[clang::always_inline]] work(Registers<32, 16>());
}
#endif

/// Calls `work` with the Registers of this processor, compiled for them.
template <typename Work>
void withRegisters(Work work) {
#if defined(__x86_64__)
  if (vectorBytes() == 64)
    runWithAvx512(work);
  else if (vectorBytes() == 32)
    runWithAvx2(work);
  else
    work(Registers<16, 16>());
#else
  work(Registers<16, 32>());
#endif
}

/// Loads and stores vectors. If `IsRagged`, only their first `count` lanes are
/// in memory, and the others load as zeros.
template <typename T, int Lanes, bool IsRagged>
class LaneAccess {
public:
  using Value = Vector<T, Lanes>;
  static constexpr bool kIsRagged = IsRagged;

  [[gnu::always_inline]] explicit LaneAccess(int64_t count = Lanes) {
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane)
      margin[lane] = lane;
    margin -= static_cast<T>(count);
  }

  [[gnu::always_inline]] Value load(const T *from) const {
    Value value;
    if constexpr (IsRagged)
      value = __builtin_masked_load(__builtin_convertvector(margin < 0, Mask),
                                    from, Value(0));
    else
      __builtin_memcpy(&value, from, sizeof value);
    return value;
  }

  [[gnu::always_inline]] void store(T *to, Value value) const {
    if constexpr (IsRagged)
      __builtin_masked_store(__builtin_convertvector(margin < 0, Mask), value,
                             to);
    else
      __builtin_memcpy(to, &value, sizeof value);
  }

private:
  using Mask = Vector<bool, Lanes>;

  /// Negative in the lanes that are in memory.
  Value margin;
};

/// Calls `visit` with a LaneAccess and an index for each vector among `count`
/// elements.
template <typename T, int Lanes, typename Visit>
[[gnu::always_inline]] inline void forEachVector(int64_t count, Visit visit) {
  int64_t index = 0;
  for (; index + Lanes <= count; index += Lanes) [[clang::always_inline]]
    visit(LaneAccess<T, Lanes, false>(), index);
  if (index < count) [[clang::always_inline]]
    visit(LaneAccess<T, Lanes, true>(count - index), index);
}

} // namespace statelift::exec
