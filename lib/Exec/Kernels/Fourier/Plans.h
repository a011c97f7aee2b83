// Forward Fourier transforms of any length, in three layers that each reduce a
// length to those of the layer below. The length alone decides the steps, so a
// line's result does not depend on the other lines, or on the threads.
//
// A plan reads and writes through functions, which lets a layer fold its own
// steps into the copies to and from the vectors' lanes. `source(line)` returns
// a function from an index to an element, and `sink(line)` one that takes both.
#pragma once

#include "Exec/Kernels/AlignedArray.h"
#include "Exec/Kernels/Complex.h"
#include "Exec/Kernels/Fourier/Stockham.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <ranges>

namespace statelift::exec {

/// Calls `work` with ranges of lines, and the threads that each may use.
inline void shareLines(int64_t count, int64_t grain, int threads,
                       FunctionRef<void(int64_t, int64_t, int)> work) {
  bool isShared = count > grain && 2 * count > threads * grain;
  shareOut(count, grain, isShared ? threads : 1,
           [&](int64_t begin, int64_t end) {
             work(begin, end, isShared ? 1 : threads);
           });
}

/// For a length with small factors, whose lines fit the cache side by side.
template <typename Real>
class ShortPlan {
public:
  explicit ShortPlan(int64_t length) : passes(length) {}

  int64_t length() const { return passes.length; }

  void run(int64_t count, auto source, auto sink, int threads) const {
    int64_t lanes = passes.lanes();
    int64_t size = 2 * lanes * length();
    shareOut(count, lanes, threads, [&](int64_t begin, int64_t end) {
      AlignedArray<Real> scratch(2 * size);
      Real *data = scratch.data();
      for (int64_t first = begin; first < end; first += lanes) {
        int64_t used = std::min(lanes, end - first);
        if (used < lanes)
          std::fill_n(data, size, 0);
        visit(data, first, used, source,
              [=](auto &read, int64_t i, Real *element) {
                std::complex<Real> z = read(i);
                element[0] = z.real();
                element[lanes] = z.imag();
              });
        visit(passes.run(data, data + size), first, used, sink,
              [=](auto &write, int64_t i, Real *element) {
                write(i, {element[0], element[lanes]});
              });
      }
    });
  }

private:
  /// Visits the elements in blocks. A block stays in the cache for all lanes,
  /// even if each of its elements falls into the same cache set.
  void visit(Real *data, int64_t firstLine, int64_t used, auto &open,
             auto move) const {
    constexpr int64_t kBlock = 8;
    std::optional<decltype(open(0))> lines[kCacheLine / sizeof(Real)];
    for (int64_t lane = 0; lane < used; ++lane)
      lines[lane].emplace(open(firstLine + lane));
    int64_t step = 2 * passes.lanes();
    for (int64_t first = 0; first < length(); first += kBlock) {
      int64_t end = std::min(first + kBlock, length());
      for (int64_t lane = 0; lane < used; ++lane) {
        auto line = *lines[lane];
        for (int64_t i = first; i < end; ++i)
          move(line, i, data + i * step + lane);
      }
    }
  }

  Stockham<Real> passes;
};

/// For any length with small factors. A long line is taken as a matrix, whose
/// columns are transformed, and then its rows.
template <typename Real>
class SmoothPlan {
public:
  using Complex = std::complex<Real>;

  explicit SmoothPlan(int64_t length)
      : down(length / widthFor(length)), across(widthFor(length)) {
    if (across.length() == 1)
      return;
    twiddles.reserve(length);
    for (int64_t column = 0; column < across.length(); ++column)
      for (int64_t row = 0; row < down.length(); ++row)
        twiddles.emplace_back(rootOfUnity(row * column, length));
  }

  int64_t length() const { return down.length() * across.length(); }
  /// The number of lines that are transformed together.
  int64_t group() const {
    return across.length() == 1 ? Stockham<Real>::lanes() : 1;
  }

  void run(int64_t count, auto source, auto sink, int threads) const {
    if (across.length() == 1)
      return down.run(count, source, sink, threads);
    shareLines(count, 1, threads, [&](int64_t begin, int64_t end, int team) {
      AlignedArray<Complex> scratch(across.length() * columnStep());
      for (int64_t line = begin; line < end; ++line)
        runAsMatrix(source(line), sink(line), scratch.data(), team);
    });
  }

private:
  static int64_t widthFor(int64_t length) {
    constexpr int64_t kMaxShortLength = 2048;
    if (length <= kMaxShortLength)
      return 1;
    int64_t sides[] = {1, 1};
    std::vector<int> factors = *smallFactorsOf(length);
    for (int factor : std::views::reverse(factors))
      *std::ranges::min_element(sides) *= factor;
    return sides[0];
  }

  /// With a power of two, a row's elements would compete for one cache set.
  int64_t columnStep() const { return down.length() | 8; }

  void runAsMatrix(auto read, auto write, Complex *columns, int threads) const {
    int64_t height = down.length();
    int64_t width = across.length();
    int64_t step = columnStep();
    down.run(
        width,
        [=](int64_t column) {
          return [=](int64_t row) { return read(row * width + column); };
        },
        [&](int64_t column) {
          return
              [to = columns + column * step,
               factors = &twiddles[column * height]](int64_t row, Complex z) {
                to[row] = times(z, factors[row]);
              };
        },
        threads);
    across.run(
        height,
        [=](int64_t row) {
          return [=](int64_t column) { return columns[column * step + row]; };
        },
        [=](int64_t row) {
          return [=](int64_t k, Complex z) { write(k * height + row, z); };
        },
        threads);
  }

  ShortPlan<Real> down, across;
  std::vector<Complex> twiddles;
};

/// For any length. With a large prime factor, it is Bluestein's convolution
/// with a chirp, by two transforms of a length with small factors.
template <typename Real>
class FourierPlan {
public:
  using Complex = std::complex<Real>;

  explicit FourierPlan(int64_t length)
      : length(length),
        smooth(smallFactorsOf(length) ? length : roundUp(2 * length - 1)) {
    int64_t size = smooth.length();
    if (size == length)
      return;
    chirp.reserve(length);
    for (int64_t i = 0, square = 0; i < length; ++i) {
      chirp.emplace_back(rootOfUnity(square, 2 * length));
      square = (square + 2 * i + 1) % (2 * length);
    }
    filter.resize(size);
    smooth.run(
        1,
        [&](int64_t) {
          return [&](int64_t i) {
            int64_t distance = std::min(i, size - i);
            return distance < length ? std::conj(chirp[distance]) : 0;
          };
        },
        [&](int64_t) {
          return [&](int64_t k, Complex z) { filter[k] = z / Real(size); };
        },
        1);
  }

  void run(int64_t count, auto source, auto sink, int threads) const {
    if (chirp.empty())
      return smooth.run(count, source, sink, threads);
    int64_t group = smooth.group();
    shareLines(count, group, threads,
               [&](int64_t first, int64_t end, int team) {
                 AlignedArray<Complex> spectra(group * smooth.length());
                 for (; first < end; first += group)
                   convolve(
                       std::min(group, end - first),
                       [&](int64_t line) { return source(first + line); },
                       [&](int64_t line) { return sink(first + line); },
                       spectra.data(), team);
               });
  }

  int64_t length;

private:
  /// Returns the next length with no factors but 2, 3 and 5.
  static int64_t roundUp(int64_t least) {
    int64_t best = 2 * least;
    for (int64_t fives = 1; fives < best; fives *= 5) {
      for (int64_t odd = fives; odd < best; odd *= 3) {
        int64_t size = odd;
        while (size < least)
          size *= 2;
        best = std::min(best, size);
      }
    }
    return best;
  }

  /// Conjugating before and after makes the second transform an inverse.
  void convolve(int64_t count, auto source, auto sink, Complex *spectra,
                int threads) const {
    int64_t size = smooth.length();
    smooth.run(
        count,
        [&](int64_t line) {
          return [read = source(line), this](int64_t i) {
            return i < length ? times(read(i), chirp[i]) : 0;
          };
        },
        [&](int64_t line) {
          return [to = spectra + line * size, this](int64_t k, Complex z) {
            to[k] = std::conj(times(z, filter[k]));
          };
        },
        threads);
    smooth.run(
        count,
        [&](int64_t line) {
          return [from = spectra + line * size](int64_t k) { return from[k]; };
        },
        [&](int64_t line) {
          return [write = sink(line), this](int64_t i, Complex z) {
            if (i < length)
              write(i, times(std::conj(z), chirp[i]));
          };
        },
        threads);
  }

  SmoothPlan<Real> smooth;
  /// These are empty if the length has only small factors.
  std::vector<Complex> chirp, filter;
};

} // namespace statelift::exec
