#include "Exec/Kernels/Matrices/Rotations.h"

#include "Exec/Kernels/Packs.h"
#include "Exec/Threads.h"

#include <numeric>

namespace statelift::exec {
namespace {

/// Two or three steps for each value are usual.
constexpr int64_t kMaxStepsPerValue = 100;
/// Beside a normalized matrix's largest element, this is lost in rounding.
constexpr double kNegligible = std::numeric_limits<double>::epsilon() / 16;

/// The rotation that maps (x, y) to (length, 0).
struct Givens {
  Givens(double x, double y) : length(x) {
    // A smaller sum may have lost a term to underflow.
    constexpr double kLeastSum = 1e-280;
    if (double squares = x * x + y * y; squares > kLeastSum) {
      length = std::sqrt(squares);
      cosine = x / length;
      sine = y / length;
    }
  }

  double length, cosine = 1, sine = 0;
};

/// Returns the eigenvalue of [[a, b], [b, c]] that is nearer to c.
double wilkinsonShift(double a, double b, double c) {
  double gap = (a - c) / 2;
  return b == 0
             ? c
             : c - b * b /
                       (gap + std::copysign(std::sqrt(gap * gap + b * b), gap));
}

/// Calls `step` with the first and the last index of the last block that is not
/// yet diagonal, until there is none.
template <typename Real, typename Step>
bool iterate(TwoDiagonals &matrix, Step step) {
  constexpr double kTolerance = std::numeric_limits<Real>::epsilon() / 4;
  auto &[main, upper] = matrix;
  auto splitsAfter = [&](int64_t k) {
    double neighbours = std::abs(main[k]) + std::abs(main[k + 1]);
    if (std::abs(upper[k]) > kTolerance * neighbours + kNegligible)
      return false;
    upper[k] = 0;
    return true;
  };
  int64_t stepsLeft = kMaxStepsPerValue * std::ssize(main);
  for (int64_t last = std::ssize(main) - 1; last > 0;) {
    int64_t first = last;
    while (first > 0 && !splitsAfter(first - 1))
      --first;
    if (first == last)
      --last;
    else if (stepsLeft-- == 0)
      return false;
    else
      step(first, last);
  }
  return true;
}

/// Clears the row of a bidiagonal matrix whose diagonal element is negligible,
/// since a step of the QR method would not get past it.
template <typename Real>
void clearRow(TwoDiagonals &matrix, int64_t row, int64_t last,
              Basis<Real> &left) {
  auto &[main, upper] = matrix;
  main[row] = 0;
  double bulge = std::exchange(upper[row], 0);
  for (int64_t k = row + 1; k <= last; ++k) {
    auto [length, cosine, sine] = Givens(main[k], bulge);
    left.rotate(k, row, cosine, sine);
    main[k] = length;
    bulge = -sine * upper[k];
    upper[k] *= cosine;
  }
}

} // namespace

std::vector<int64_t> TwoDiagonals::ranking(bool isFalling) const {
  std::vector<int64_t> indices(main.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::sort(indices, {}, [&](int64_t i) {
    return std::pair(isFalling ? -main[i] : main[i], i);
  });
  return indices;
}

template <typename Real>
Basis<Real>::Basis(int64_t order, int threads)
    : rows(order, order), threads(threads) {
  rows.setIdentity();
  pending.reserve(std::min<int64_t>(4 * order * order, 1 << 13));
}

template <typename Real>
void Basis<Real>::rotate(int64_t first, int64_t second, double cosine,
                         double sine) {
  if (rows.rows == 0)
    return;
  pending.emplace_back(first, second, cosine, sine);
  if (pending.size() == pending.capacity())
    flush();
}

template <typename Real>
void Basis<Real>::negate(int64_t row) {
  if (rows.rows == 0)
    return;
  flush();
  scale<Real>(rows.row(row), -1);
}

template <typename Real>
void Basis<Real>::flush() {
  constexpr int64_t kStrip = 4 * kCacheLine / sizeof(Real);
  if (pending.empty())
    return;
  shareOut(rows.columns, kStrip, threads, [&](int64_t begin, int64_t end) {
    withRegisters([&](auto registers) {
      constexpr int kCount = 4 * decltype(registers)::template kLanes<Real>;
      forEachPack<Real, kCount>(begin, end, [&](auto pack, int64_t column) {
        auto at = [strip = &rows(0, column), step = rows.rowStep](int64_t i) {
          return strip + i * step;
        };
        // A rotation usually begins with the row that the last one ended with.
        int64_t held = 0;
        auto x = pack.load(at(held));
        for (auto [first, second, cosine, sine] : pending) {
          if (first != held) {
            pack.store(at(held), x);
            x = pack.load(at(first));
          }
          auto y = pack.load(at(held = second));
          pack.store(at(first), cosine * x + sine * y);
          x = -sine * x + cosine * y;
        }
        pack.store(at(held), x);
      });
    });
  });
  pending.clear();
}

template <typename Real>
bool diagonalizeTridiagonal(TwoDiagonals &matrix, Basis<Real> &vectors) {
  auto &[main, upper] = matrix;
  return iterate<Real>(matrix, [&](int64_t first, int64_t last) {
    double x = main[first] -
               wilkinsonShift(main[last - 1], upper[last - 1], main[last]);
    double bulge = upper[first];
    for (int64_t k = first; k < last; ++k) {
      auto [length, cosine, sine] = Givens(x, bulge);
      vectors.rotate(k, k + 1, cosine, sine);
      if (k > first)
        upper[k - 1] = length;
      double change = sine * (main[k + 1] - main[k]) + 2 * cosine * upper[k];
      main[k] += sine * change;
      main[k + 1] -= sine * change;
      x = cosine * change - upper[k];
      bulge = sine * upper[k + 1];
      upper[k + 1] *= cosine;
    }
    upper[last - 1] = x;
  });
}

template <typename Real>
bool diagonalizeBidiagonal(TwoDiagonals &matrix, Basis<Real> &left,
                           Basis<Real> &right) {
  auto &[main, upper] = matrix;
  bool converged = iterate<Real>(matrix, [&](int64_t first, int64_t last) {
    for (int64_t k = last - 1; k >= first; --k)
      if (std::abs(main[k]) <= kNegligible)
        return clearRow(matrix, k, last, left);
    // This is a step on the product of the matrix's transpose and itself.
    auto squaresOfColumn = [&](int64_t k) {
      return main[k] * main[k] + (k > first ? upper[k - 1] * upper[k - 1] : 0);
    };
    double x =
        squaresOfColumn(first) -
        wilkinsonShift(squaresOfColumn(last - 1),
                       main[last - 1] * upper[last - 1], squaresOfColumn(last));
    double bulge = main[first] * upper[first];
    for (int64_t k = first; k < last; ++k) {
      Givens across(x, bulge);
      right.rotate(k, k + 1, across.cosine, across.sine);
      if (k > first)
        upper[k - 1] = across.length;
      double beside = across.cosine * upper[k] - across.sine * main[k];
      double next = across.cosine * main[k + 1];

      Givens down(across.cosine * main[k] + across.sine * upper[k],
                  across.sine * main[k + 1]);
      left.rotate(k, k + 1, down.cosine, down.sine);
      main[k] = down.length;
      main[k + 1] = down.cosine * next - down.sine * beside;
      x = down.cosine * beside + down.sine * next;
      bulge = down.sine * upper[k + 1];
      upper[k + 1] *= down.cosine;
    }
    upper[last - 1] = x;
  });
  for (int64_t k = 0; k < std::ssize(main); ++k) {
    if (main[k] < 0)
      right.negate(k);
    main[k] = std::abs(main[k]);
  }
  return converged;
}

template class Basis<float>;
template class Basis<double>;
template bool diagonalizeTridiagonal(TwoDiagonals &, Basis<float> &);
template bool diagonalizeTridiagonal(TwoDiagonals &, Basis<double> &);
template bool diagonalizeBidiagonal(TwoDiagonals &, Basis<float> &,
                                    Basis<float> &);
template bool diagonalizeBidiagonal(TwoDiagonals &, Basis<double> &,
                                    Basis<double> &);

} // namespace statelift::exec
