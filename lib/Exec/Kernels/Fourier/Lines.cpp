#include "Exec/Kernels/Fourier/Lines.h"

#include "Exec/Kernels/Vectors.h"

#include <algorithm>
#include <utility>

namespace statelift::exec {
namespace {

enum class Direction : bool { ToLanes, FromLanes };

/// Copies between lines and vectors. The lanes that have no line repeat the
/// last one.
template <typename Real, int Lanes, Direction Way>
struct LaneCopy {
  using Value = Vector<Real, Lanes>;
  using Indices = std::make_integer_sequence<int, Lanes>;
  static constexpr bool kReads = Way == Direction::ToLanes;

  [[gnu::always_inline]] void run(int64_t first) {
    for (int lane = 0; lane < Lanes; ++lane)
      starts[lane] = lines.start(first + std::min<int64_t>(lane, count - 1));
    if (lines.inner == 1)
      copyRows();
    else if (count == Lanes && starts[Lanes - 1] - starts[0] == 2 * (Lanes - 1))
      copyColumns(Indices());
    else
      copyElements();
  }

  [[gnu::always_inline]] void copyRows() {
    int64_t reals = lines.size() * lines.parts();
    int64_t i = 0;
    for (; i + Lanes <= reals; i += Lanes)
      copySquare(i, Lanes, LaneAccess<Real, Lanes, false>());
    if (i < reals)
      copySquare(i, reals - i, LaneAccess<Real, Lanes, true>(reals - i));
  }

  /// Transposes `width` reals of each row, from `offset` on.
  [[gnu::always_inline]] void copySquare(int64_t offset, int64_t width,
                                         const auto &access) {
    // A real line fills only every other vector.
    int64_t step = 2 / lines.parts();
    Value *own = vectors + offset * step;
    Value square[Lanes];
#pragma unroll
    for (int i = 0; i < Lanes; ++i)
      square[i] = kReads      ? access.load(starts[i] + offset)
                  : i < width ? own[i * step] * lines.factor
                              : 0;
    swapCorners<Lanes / 2>(square, Indices());
#pragma unroll
    for (int i = 0; i < Lanes; ++i) {
      if (kReads && i < width)
        own[i * step] = square[i];
      else if (!kReads && i < count)
        access.store(starts[i] + offset, square[i]);
    }
  }

  /// Swapping the corners of ever smaller blocks transposes a square.
  template <int Half, int... Lane>
  [[gnu::always_inline]] static void
  swapCorners(Value *rows, std::integer_sequence<int, Lane...> lanes) {
#pragma unroll
    for (int i = 0; i < Lanes; ++i) {
      if ((i & Half) != 0)
        continue;
      Value a = rows[i], b = rows[i + Half];
      rows[i] = __builtin_shufflevector(
          a, b, ((Lane & Half) == 0 ? Lane : Lanes + Lane - Half)...);
      rows[i + Half] = __builtin_shufflevector(
          a, b, ((Lane & Half) == 0 ? Lane + Half : Lanes + Lane)...);
    }
    if constexpr (Half > 1)
      swapCorners<Half / 2>(rows, lanes);
  }

  /// For adjacent lines, whose parts only have to be parted or interleaved.
  template <int... Lane>
  [[gnu::always_inline]] void copyColumns(std::integer_sequence<int, Lane...>) {
    LaneAccess<Real, Lanes, false> access;
    for (int64_t i = 0; i < lines.length; ++i) {
      Real *at = starts[0] + 2 * i * lines.inner;
      if constexpr (kReads) {
        Value a = access.load(at), b = access.load(at + Lanes);
        vectors[2 * i] = __builtin_shufflevector(a, b, (2 * Lane)...);
        vectors[2 * i + 1] = __builtin_shufflevector(a, b, (2 * Lane + 1)...);
      } else {
        Value a = vectors[2 * i] * lines.factor;
        Value b = vectors[2 * i + 1] * lines.factor;
        access.store(at, __builtin_shufflevector(
                             a, b, (Lane % 2 * Lanes + Lane / 2)...));
        access.store(at + Lanes,
                     __builtin_shufflevector(
                         a, b, (Lane % 2 * Lanes + (Lanes + Lane) / 2)...));
      }
    }
  }

  [[gnu::always_inline]] void copyElements() {
    auto *reals = reinterpret_cast<Real *>(vectors);
    for (int64_t i = 0; i < 2 * lines.length; ++i) {
      int64_t offset = (i - i % 2) * lines.inner + i % 2;
      for (int64_t lane = 0; lane < (kReads ? Lanes : count); ++lane) {
        if constexpr (kReads)
          reals[i * Lanes + lane] = starts[lane][offset];
        else
          starts[lane][offset] = reals[i * Lanes + lane] * lines.factor;
      }
    }
  }

  Lines<Real> lines;
  int64_t count;
  Value *vectors;
  Real *starts[Lanes];
};

/// Fills in what the form leaves out, in elements that are pairs of `Value`.
template <typename Value>
[[gnu::always_inline]] inline void complete(LineForm form, int64_t length,
                                            Value *parts) {
  if (form == LineForm::Real) {
    for (int64_t i = 0; i < length; ++i)
      parts[2 * i + 1] = 0;
  } else if (form == LineForm::HalfSpectrum) {
    for (int64_t k = 1; 2 * k < length; ++k) {
      parts[2 * (length - k)] = parts[2 * k];
      parts[2 * (length - k) + 1] = -parts[2 * k + 1];
    }
  }
}

template <typename Value>
[[gnu::always_inline]] inline void makeEndsReal(LineForm form, int64_t length,
                                                Value *parts) {
  if (form != LineForm::HalfSpectrum)
    return;
  parts[1] = 0;
  if (length % 2 == 0)
    parts[length + 1] = 0;
}

} // namespace

template <typename Real>
void Lines<Real>::toLanes(int64_t first, int64_t count, Real *vectors) const {
  withRegisters([&](auto registers) {
    constexpr int kLanes = decltype(registers)::template kLanes<Real>;
    auto *parts = reinterpret_cast<Vector<Real, kLanes> *>(vectors);
    LaneCopy<Real, kLanes, Direction::ToLanes>{*this, count, parts}.run(first);
    makeEndsReal(form, length, parts);
    complete(form, length, parts);
  });
}

template <typename Real>
void Lines<Real>::fromLanes(int64_t first, int64_t count, Real *vectors) const {
  withRegisters([&](auto registers) {
    constexpr int kLanes = decltype(registers)::template kLanes<Real>;
    auto *parts = reinterpret_cast<Vector<Real, kLanes> *>(vectors);
    makeEndsReal(form, length, parts);
    LaneCopy<Real, kLanes, Direction::FromLanes>{*this, count, parts}.run(
        first);
  });
}

template <typename Real>
void Lines<Real>::toRow(int64_t line, Complex *row) const {
  const Real *from = start(line);
  auto *to = reinterpret_cast<Real *>(row);
  if (form == LineForm::Real) {
    std::copy_n(from, length, row);
    return;
  }
  for (int64_t i = 0, end = size(); i < end; ++i)
    std::copy_n(from + 2 * i * inner, 2, to + 2 * i);
  makeEndsReal(form, length, to);
  complete(form, length, to);
}

template <typename Real>
void Lines<Real>::fromRow(int64_t line, const Complex *row) const {
  Real *to = start(line);
  Real scale = factor;
  if (form == LineForm::Real) {
    std::transform(row, row + length, to,
                   [=](Complex z) { return z.real() * scale; });
    return;
  }
  for (int64_t i = 0, end = size(); i < end; ++i)
    reinterpret_cast<Complex *>(to)[i * inner] = row[i] * scale;
  makeEndsReal(form, length, to);
}

template struct Lines<float>;
template struct Lines<double>;

} // namespace statelift::exec
