#include "Exec/Kernels/Matrices/Matrix.h"

#include "Exec/Kernels/NestProduct.h"
#include "Exec/Kernels/Packs.h"

#include <bit>

namespace statelift::exec {
namespace {

/// Rows are taken in groups of this many, since only so many streams of memory
/// are prefetched.
constexpr int64_t kGroupRows = 16;

template <typename T>
Matrix<RealOf<T>> partsOf(const Matrix<T> &plain) {
  constexpr int64_t kParts = kIsComplex<T> ? 2 : 1;
  return {reinterpret_cast<RealOf<T> *>(plain.data), plain.rows,
          kParts * plain.columns, kParts * plain.rowStep};
}

/// Like `withRegisters`, but rows of a few elements are done sooner inline, in
/// the narrowest vectors.
template <typename T, typename Work>
void withRegistersFor(const Matrix<T> &matrix, Work work) {
  constexpr size_t kMaxNarrowBytes = 32;
  if (matrix.columns * sizeof(T) <= kMaxNarrowBytes)
    work(Registers<16, 16>());
  else
    withRegisters(work);
}

/// Replaces the elements of a plain matrix. For each row, `change` returns a
/// function of a Pack, its old lanes and its first column.
template <typename T, typename Change>
void update(const Matrix<T> &view, Change change) {
  withRegistersFor(view, [&](auto registers) {
    constexpr int kCount = decltype(registers)::template kLanes<T>;
    Matrix<T> matrix = view;
    for (int64_t i = 0; i < matrix.rows; ++i) {
      T *row = &matrix(i, 0);
      auto changeRow = change(i);
      forEachPack<T, kCount>(0, matrix.columns, [&](auto pack, int64_t j) {
        [[clang::always_inline]] pack.store(
            row + j, changeRow(pack, pack.load(row + j), j));
      });
    }
  });
}

template <typename Real, int Lanes>
[[gnu::always_inline]] inline Real sumOf(Vector<Real, Lanes> x) {
  if constexpr (Lanes == 2)
    return x[0] + x[1];
  else
    return sumOf<Real, Lanes / 2>(x.lo + x.hi);
}

} // namespace

template <typename T>
void copy(const Matrix<T> &to, const Matrix<T> &from) {
  if (from.columnStep == 1) {
    for (int64_t i = 0; i < to.rows; ++i)
      std::copy_n(&from(i, 0), to.columns, &to(i, 0));
  } else {
    constexpr int64_t kBand = 8;
    for (int64_t first = 0; first < to.columns; first += kBand)
      for (int64_t i = 0; i < to.rows; ++i)
        for (int64_t j = first; j < std::min(first + kBand, to.columns); ++j)
          to(i, j) = from(i, j);
  }
  if (kIsComplex<T> && from.isConjugated)
    for (int64_t i = 0; i < to.rows; ++i)
      std::transform(&to(i, 0), &to(i, to.columns), &to(i, 0), conjugate<T>);
}

template <typename T>
void scale(const Matrix<T> &matrix, T factor) {
  update(matrix, [=](int64_t) {
    return [=](auto pack, auto x, int64_t) { return pack.times(x, factor); };
  });
}

template <typename T>
void divide(const Matrix<T> &matrix, T divisor) {
  if constexpr (kIsComplex<T>) {
    // The square of the divisor itself could overflow.
    RealOf<T> size =
        std::max(std::abs(divisor.real()), std::abs(divisor.imag()));
    divide(partsOf(matrix), divisor.imag() == 0 ? divisor.real() : size);
    if (divisor.imag() != 0)
      scale(matrix, std::conj(divisor / size) / std::norm(divisor / size));
  } else {
    update(matrix, [=](int64_t) {
      return [=](auto, auto x, int64_t) { return x / divisor; };
    });
  }
}

template <typename T>
RealOf<T> normalize(const Matrix<T> &matrix) {
  using Real = RealOf<T>;
  using Limits = std::numeric_limits<Real>;
  using Bits = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;
  // Infinity's bits are exactly those of the exponent.
  constexpr auto kExponent = std::bit_cast<Bits>(Limits::infinity());
  Matrix<Real> parts = partsOf(matrix);
  Bits largest = 0;
  for (int64_t i = 0; i < parts.rows; ++i)
    for (Real part : std::span(&parts(i, 0), parts.columns))
      largest = std::max(largest, std::bit_cast<Bits>(part) & kExponent);
  if (largest == kExponent)
    return Limits::quiet_NaN();
  Real power = largest == 0 ? 1 : std::bit_cast<Real>(largest);
  divide(parts, power);
  return power;
}

template <typename T>
void dotRows(T *out, const Matrix<T> &matrix, const T *vector) {
  using Real = RealOf<T>;
  withRegistersFor(matrix, [&, parts = partsOf(matrix)](auto registers) {
    using Whole = Pack<T, decltype(registers)::template kLanes<T>>;
    constexpr int kLanes = Whole::kLanes;
    const auto *factors = reinterpret_cast<const Real *>(vector);
    int64_t rest = parts.columns % kLanes;
    LaneAccess<Real, kLanes, false> full;
    LaneAccess<Real, kLanes, true> ragged(rest);
    for (int64_t i = 0; i < parts.rows; ++i) {
      // Two sums of each part take turns, so that neither waits.
      typename Whole::Lanes real[2] = {}, imaginary[2] = {};
      auto add = [&](const auto &access, int64_t j, int sum)
                     __attribute__((always_inline)) {
                       auto x = access.load(parts.data + i * parts.rowStep + j);
                       auto y = access.load(factors + j);
                       real[sum] += x * y;
                       if constexpr (kIsComplex<T>)
                         imaginary[sum] += x * Whole::turned(y);
                     };
      int64_t j = 0;
      for (; j + 2 * kLanes <= parts.columns; j += 2 * kLanes) {
        add(full, j, 0);
        add(full, j + kLanes, 1);
      }
      if (j + kLanes <= parts.columns)
        add(full, j, 0);
      if (rest != 0)
        add(ragged, parts.columns - rest, 1);
      out[i] = sumOf<Real, kLanes>(real[0] + real[1]);
      if constexpr (kIsComplex<T>)
        out[i].imag(sumOf<Real, kLanes>(imaginary[0] + imaginary[1]));
    }
  });
}

template <typename T>
void subtractRows(T *out, const Matrix<T> &weights, const Matrix<T> &matrix) {
  withRegistersFor(matrix, [&](auto registers) {
    constexpr int kCount = 4 * decltype(registers)::template kLanes<T>;
    for (int64_t first = 0; first < matrix.rows; first += kGroupRows) {
      int64_t end = std::min(first + kGroupRows, matrix.rows);
      forEachPack<T, kCount>(0, matrix.columns, [&](auto pack, int64_t j) {
        auto sum = pack.load(out + j);
        for (int64_t i = first; i < end; ++i)
          sum -= pack.times(pack.load(&matrix(i, j)), weights.get(0, i));
        pack.store(out + j, sum);
      });
    }
  });
}

template <typename T>
void subtractOuter(const Matrix<T> &matrix, const Matrix<T> &column,
                   const T *row) {
  update(matrix, [=](int64_t i) {
    return [row, factor = column.get(i, 0)](auto pack, auto x, int64_t j) {
      return x - pack.times(pack.load(row + j), factor);
    };
  });
}

template <typename T>
OwnedMatrix<T> product(const Matrix<T> &a, const Matrix<T> &b, int threads) {
  OwnedMatrix<T> out(a.rows, b.columns);
  using View = Matrix<RealOf<T>>;
  auto multiply = [=](const View &to, const View &lhs, const View &rhs) {
    Nest nest{.axes = {{to.rows, {lhs.rowStep, 0, to.rowStep}},
                       {to.columns, {0, rhs.columnStep, 1}},
                       {rhs.rows, {lhs.columnStep, rhs.rowStep, 0}}}};
    NestProduct<RealOf<T>>(nest, /*channels=*/1)
        .run({lhs.data, rhs.data, {to.data}}, nullptr, threads);
  };
  if constexpr (kIsComplex<T>) {
    // It is one real product, in which the real part of an element of `a` meets
    // a row of `b`, and the imaginary part meets that row times i.
    OwnedMatrix<T> pairs(2 * b.rows, b.columns);
    Matrix<T> even{pairs.data, b.rows, b.columns, 2 * pairs.rowStep};
    copy(even, b);
    for (int64_t i = 0; i < b.rows; ++i)
      std::transform(&even(i, 0), &even(i, b.columns), &pairs(2 * i + 1, 0),
                     [](T x) { return T(-x.imag(), x.real()); });
    multiply(partsOf(out), partsOf(copyOf(a)), partsOf(pairs));
  } else {
    multiply(out, a, b);
  }
  return out;
}

template <typename T>
void subtractProduct(const Matrix<T> &matrix, const Matrix<T> &a,
                     const Matrix<T> &b, int threads) {
  OwnedMatrix<T> terms = product(a, b, threads);
  update(partsOf(matrix), [parts = partsOf(terms)](int64_t i) {
    return [row = &parts(i, 0)](auto pack, auto x, int64_t j) {
      return x - pack.load(row + j);
    };
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define INSTANTIATE(T)                                                         \
  template void copy(const Matrix<T> &, const Matrix<T> &);                    \
  template void scale(const Matrix<T> &, T);                                   \
  template void divide(const Matrix<T> &, T);                                  \
  template RealOf<T> normalize(const Matrix<T> &);                             \
  template void dotRows(T *, const Matrix<T> &, const T *);                    \
  template void subtractRows(T *, const Matrix<T> &, const Matrix<T> &);       \
  template void subtractOuter(const Matrix<T> &, const Matrix<T> &,            \
                              const T *);                                      \
  template OwnedMatrix<T> product(const Matrix<T> &, const Matrix<T> &, int);  \
  template void subtractProduct(const Matrix<T> &, const Matrix<T> &,          \
                                const Matrix<T> &, int);
// NOLINTEND(bugprone-macro-parentheses)
STATELIFT_FOR_MATRIX_ELEMENTS(INSTANTIATE)

} // namespace statelift::exec
