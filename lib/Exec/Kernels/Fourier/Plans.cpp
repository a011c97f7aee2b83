#include "Exec/Kernels/Fourier/Plans.h"

#include "Exec/Kernels/AlignedArray.h"
#include "Exec/Kernels/Packs.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <ranges>

namespace statelift::exec {
namespace {

/// Up to this length, a line for each lane fits the second-level cache.
constexpr int64_t kMaxShortLength = 2048;

/// Returns the width of the matrix that a line is taken as.
int64_t widthFor(int64_t length) {
  if (length <= kMaxShortLength)
    return 1;
  int64_t sides[] = {1, 1};
  std::vector<int> factors = *smallFactorsOf(length);
  for (int factor : std::views::reverse(factors))
    *std::ranges::min_element(sides) *= factor;
  return sides[0];
}

/// Returns the next length with no factors but 2, 3 and 5.
int64_t smoothLengthFrom(int64_t least) {
  int64_t best = 2 * least;
  for (int64_t fives = 1; fives < best; fives *= 5) {
    for (int64_t odd = fives; odd < best; odd *= 3) {
      int64_t length = odd;
      while (length < least)
        length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

/// Calls `work` with ranges of lines, and the threads that each may use.
void shareLines(int64_t count, int64_t grain, int threads,
                FunctionRef<void(int64_t, int64_t, int)> work) {
  bool isShared = count > grain && 2 * count > threads * grain;
  shareOut(count, grain, isShared ? threads : 1,
           [&](int64_t begin, int64_t end) {
             work(begin, end, isShared ? 1 : threads);
           });
}

/// If `Conjugates`, the elements are conjugated before they are multiplied.
template <bool Conjugates, typename Complex>
void multiply(Complex *elements, const Complex *factors, int64_t count) {
  withRegisters([=](auto registers) {
    constexpr int kCount = decltype(registers)::template kLanes<Complex>;
    forEachPack<Complex, kCount>(0, count, [=](auto pack, int64_t i) {
      auto x = pack.load(elements + i);
      pack.store(elements + i,
                 pack.timesEach(Conjugates ? pack.conjugated(x) : x,
                                pack.load(factors + i)));
    });
  });
}

template <typename Real>
Lines<Real> rowsAt(std::complex<Real> *data, int64_t length) {
  return {reinterpret_cast<Real *>(data), length};
}

/// Transforms the lines in groups that fill the lanes. `prepare` is called with
/// the first line and the size of each group, just before it is read.
template <typename Real>
void runInLanes(const Stockham<Real> &passes, const Lines<Real> &from,
                const Lines<Real> &to, int64_t count, int threads,
                auto prepare) {
  int64_t lanes = passes.lanes();
  int64_t size = 2 * lanes * passes.length;
  shareOut(count, lanes, threads, [&](int64_t first, int64_t end) {
    AlignedArray<Real> scratch(2 * size);
    for (Real *data = scratch.data(); first < end; first += lanes) {
      int64_t used = std::min(lanes, end - first);
      prepare(first, used);
      from.toLanes(first, used, data);
      to.fromLanes(first, used, passes.run(data, data + size));
    }
  });
}

} // namespace

template <typename Real>
SmoothPlan<Real>::SmoothPlan(int64_t length, bool isInverse)
    : down(length / widthFor(length), isInverse),
      across(widthFor(length), isInverse) {
  if (!isLong())
    return;
  twiddles.reserve(length);
  for (int64_t row = 0; row < down.length; ++row)
    for (int64_t column = 0; column < across.length; ++column)
      twiddles.emplace_back(rootOfUnity(row * column, length, isInverse));
}

template <typename Real>
void SmoothPlan<Real>::run(const Lines<Real> &from, const Lines<Real> &to,
                           int64_t count, int threads) const {
  auto nothing = [](int64_t, int64_t) {};
  if (!isLong())
    return runInLanes(down, from, to, count, threads, nothing);
  int64_t height = down.length;
  int64_t width = across.length;
  shareLines(count, 1, threads, [&](int64_t line, int64_t end, int team) {
    AlignedArray<std::complex<Real>> matrix(length());
    Lines<Real> rows = rowsAt(matrix.data(), width);
    for (; line < end; ++line) {
      runInLanes(down, {from.start(line), height, width},
                 {rows.data, height, width}, width, team, nothing);
      runInLanes(across, rows,
                 {to.start(line), width, height, LineForm::Complex, to.factor},
                 height, team, [&](int64_t first, int64_t used) {
                   multiply<false>(matrix.data() + first * width,
                                   &twiddles[first * width], used * width);
                 });
    }
  });
}

template <typename Real>
FourierPlan<Real>::FourierPlan(int64_t length, bool isInverse)
    : length(length),
      smooth(smallFactorsOf(length) ? length : smoothLengthFrom(2 * length - 1),
             isInverse) {
  int64_t size = smooth.length();
  if (size == length)
    return;
  chirp.resize(length);
  filter.resize(size);
  for (int64_t i = 0, square = 0; i < length; ++i) {
    chirp[i] = rootOfUnity(square, 2 * length, isInverse);
    filter[i] = filter[(size - i) % size] = std::conj(chirp[i]);
    square = (square + 2 * i + 1) % (2 * length);
  }
  Lines<Real> line = rowsAt(filter.data(), size);
  smooth.run(line, line, 1, 1);
  for (Complex &z : filter)
    z = std::conj(z) / static_cast<Real>(size);
}

template <typename Real>
void FourierPlan<Real>::run(const Lines<Real> &from, const Lines<Real> &to,
                            int64_t count, int threads) const {
  if (chirp.empty() && (!smooth.isLong() || (from.areRows() && to.areRows())))
    return smooth.run(from, to, count, threads);
  int64_t group = smooth.isLong() ? 1 : Stockham<Real>::lanes();
  int64_t size = smooth.length();
  shareLines(count, group, threads, [&](int64_t first, int64_t end, int team) {
    AlignedArray<Complex> rows(group * size);
    for (; first < end; first += group) {
      int64_t used = std::min(group, end - first);
      for (int64_t i = 0; i < used; ++i)
        from.toRow(first + i, rows.data() + i * size);
      runOnRows(rows.data(), used, team);
      for (int64_t i = 0; i < used; ++i)
        to.fromRow(first + i, rows.data() + i * size);
    }
  });
}

template <typename Real>
void FourierPlan<Real>::runOnRows(Complex *rows, int64_t count,
                                  int threads) const {
  int64_t size = smooth.length();
  auto transform = [&, lines = rowsAt(rows, size)] {
    smooth.run(lines, lines, count, threads);
  };
  if (chirp.empty())
    return transform();
  Complex *end = rows + count * size;
  for (Complex *row = rows; row < end; row += size) {
    multiply<false>(row, chirp.data(), length);
    std::fill(row + length, row + size, 0);
  }
  transform();
  // Conjugating before and after turns the second transform the other way.
  for (Complex *row = rows; row < end; row += size)
    multiply<true>(row, filter.data(), size);
  transform();
  for (Complex *row = rows; row < end; row += size)
    multiply<true>(row, chirp.data(), length);
}

template class SmoothPlan<float>;
template class SmoothPlan<double>;
template class FourierPlan<float>;
template class FourierPlan<double>;

} // namespace statelift::exec
