#include "Exec/Kernels/NarrowTiles.h"
#include "Exec/Kernels/Tiling.h"

namespace statelift::exec {
namespace {

/// `Stored` is uint16_t for the bits of a bfloat16.
template <typename Stored, Widening How>
struct WideningProducts {
  using Sum = float;
  static constexpr bool kIsLanewise = false;
  static constexpr bool kWidens = true;

  [[gnu::always_inline]] static const Stored *
  rhsOf(const TermBlock<float> &block) {
    return static_cast<const Stored *>(block.narrowRhs);
  }

  /// `operand(i)` gives the widening's operands for these lanes.
  template <typename Value>
  [[gnu::always_inline]] static Value widen(const Stored *from, auto operand) {
    constexpr int kLanes = sizeof(Value) / sizeof(float);
    Vector<Stored, kLanes> stored;
    __builtin_memcpy(&stored, from, sizeof stored);
    if constexpr (std::is_same_v<Stored, uint16_t>) {
      auto bits = __builtin_convertvector(stored, Vector<uint32_t, kLanes>);
      return __builtin_bit_cast(Value, bits << 16);
    } else {
      // Separate statements are not fused, and so round as the graph's ops do.
      Value value = __builtin_convertvector(stored, Value);
      if constexpr (How >= Widening::Shift) [[clang::always_inline]]
        value += operand(1);
      if constexpr (How != Widening::Cast) [[clang::always_inline]]
        value *= operand(0);
      if constexpr (How == Widening::Affine) [[clang::always_inline]]
        value += operand(2);
      return value;
    }
  }

  template <typename Access>
  [[gnu::always_inline]] static void
  add(typename Access::Value &sum, const float *lhs, const Stored *rhs,
      const Access &access, const TermBlock<float> &block, int64_t column) {
    sum += *lhs * widen<typename Access::Value>(rhs, [&](int i) {
      return access.load(block.wideningOperands[i] + column);
    });
  }
};

/// Widens the panel that starts at `column`.
template <typename Products, typename Registers>
[[gnu::always_inline]] inline void widenPanel(const TermBlock<float> &block,
                                              int64_t column, float *to) {
  constexpr int kLanes = Registers::template kLanes<float>;
  constexpr int kWidth = Tiling<Products, Registers>::kWidth;
  using Value = Vector<float, kLanes>;
  Value operands[kMaxWideningOperands][kWidth / kLanes] = {};
#pragma unroll
  for (size_t i = 0; i < kMaxWideningOperands; ++i)
#pragma unroll
    for (int lane = 0; lane < kWidth; lane += kLanes)
      if (int64_t left = block.columns - column - lane;
          left > 0 && block.wideningOperands[i])
        operands[i][lane / kLanes] = LaneAccess<float, kLanes, true>(left).load(
            block.wideningOperands[i] + column + lane);
  const auto *from = Products::rhsOf(block) + column * block.depth;
  for (const auto *end = from + kWidth * block.depth; from != end;) {
#pragma unroll
    for (int v = 0; v < kWidth / kLanes; ++v, from += kLanes, to += kLanes)
      LaneAccess<float, kLanes, false>().store(
          to, Products::template widen<Value>(
                  from, [&](int i) { return operands[i][v]; }));
  }
}

template <typename Stored, Widening How>
WideningKernel<float> kernelFor() {
  using Products = WideningProducts<Stored, How>;
  // Integers take several instructions to widen, which more rows share.
  constexpr bool kIsCheap = How == Widening::Cast;
  TileKernel<float>::Run run = nullptr;
  if constexpr (kIsCheap)
    run = runTiles<Products, kTileRows, 4, 2, 1>;
  else
    run = runTiles<Products, 8, kTileRows, 4, 2, 1>;
  return {kIsCheap ? 96 : 16, run,
          [](const TermBlock<float> &block, float *to) {
            withRegisters([&]<typename Registers>(Registers) {
              for (int64_t column = 0; column < block.columns;
                   column += Tiling<Products, Registers>::kWidth)
                widenPanel<Products, Registers>(block, column,
                                                to + column * block.depth);
            });
          }};
}

} // namespace

template <>
WideningKernel<float> WideningKernel<float>::forHost(DType stored,
                                                     Widening widening) {
  if (stored == DType::Float16)
    return kernelFor<_Float16, Widening::Cast>();
  if (stored == DType::BFloat16)
    return kernelFor<uint16_t, Widening::Cast>();
  if (widening == Widening::Scale)
    return kernelFor<int8_t, Widening::Scale>();
  if (widening == Widening::Shift)
    return isSigned(stored) ? kernelFor<int8_t, Widening::Shift>()
                            : kernelFor<uint8_t, Widening::Shift>();
  return isSigned(stored) ? kernelFor<int8_t, Widening::Affine>()
                          : kernelFor<uint8_t, Widening::Affine>();
}

} // namespace statelift::exec
