#include "Exec/Kernels/Fourier/Stockham.h"

#include <algorithm>
#include <numbers>

namespace statelift::exec {
namespace {

/// A pass costs each element about as many multiplications as its radix. Beyond
/// this, Bluestein's two longer transforms cost less.
constexpr int kMaxRadix = 127;

template <typename Real, int Lanes>
struct Element {
  [[gnu::always_inline]] Element operator+(const Element &z) const {
    return {real + z.real, imag + z.imag};
  }
  [[gnu::always_inline]] Element operator-(const Element &z) const {
    return {real - z.real, imag - z.imag};
  }
  [[gnu::always_inline]] Element operator*(std::complex<Real> w) const {
    return {real * w.real() - imag * w.imag(),
            real * w.imag() + imag * w.real()};
  }
  [[gnu::always_inline]] Element timesI() const { return {-imag, real}; }
  [[gnu::always_inline]] void add(const Element &z, Real factor) {
    real += z.real * factor;
    imag += z.imag * factor;
  }

  Vector<Real, Lanes> real, imag;
};

/// One pass, after which there are `radix` times as many transforms left to do,
/// each as many times shorter.
template <typename Real, int Lanes>
struct Pass {
  using Z = Element<Real, Lanes>;

  /// `Radix` is `radix`, or zero for any odd one.
  template <int Radix>
  [[gnu::always_inline]] void run() const {
    for (int64_t first = 0; first < part; first += stride) {
      for (int64_t i = 0; i < stride; ++i) {
        const Z *x = from + first + i;
        Z *y = to + first * radix + i;
        butterfly<Radix>(
            x, [&](int k, const Z &z) __attribute__((always_inline)) {
              y[k * stride] = k == 0 || first == 0 ? z : z * roots[k * first];
            });
      }
    }
  }

  template <int Radix, typename Put>
  [[gnu::always_inline]] void butterfly(const Z *x, Put put) const {
    if constexpr (Radix == 2) {
      Z a = x[0], b = x[part];
      put(0, a + b);
      put(1, a - b);
    } else if constexpr (Radix == 4) {
      Z a = x[0] + x[2 * part], b = x[part] + x[3 * part];
      Z c = x[0] - x[2 * part], d = (x[part] - x[3 * part]).timesI();
      put(0, a + b);
      put(isInverse ? 3 : 1, c - d);
      put(2, a - b);
      put(isInverse ? 1 : 3, c + d);
    } else {
      // Elements j and -j share their cosines and sines, as do results k and
      // -k.
      int count = Radix == 0 ? radix : Radix;
      Z sums[(Radix == 0 ? kMaxRadix : Radix) / 2 + 1];
      Z differences[std::size(sums)];
      Z head = x[0], total = head;
      for (int j = 1; j <= count / 2; ++j) {
        sums[j] = x[j * part] + x[(count - j) * part];
        differences[j] = x[j * part] - x[(count - j) * part];
        total = total + sums[j];
      }
      put(0, total);
      for (int k = 1; k <= count / 2; ++k) {
        Z even = head, odd{};
        for (int j = 1, turn = k; j <= count / 2; ++j) {
          even.add(sums[j], roots[turn * part].real());
          odd.add(differences[j], roots[turn * part].imag());
          turn += turn + k < count ? k : k - count;
        }
        put(k, even + odd.timesI());
        put(count - k, even - odd.timesI());
      }
    }
  }

  const Z *from;
  Z *to;
  const std::complex<Real> *roots;
  bool isInverse;
  int radix;
  /// The number of interleaved transforms, and the length over the radix.
  int64_t stride, part;
};

} // namespace

std::complex<double> rootOfUnity(int64_t k, int64_t n, bool isInverse) {
  int64_t quarters = (4 * k + n / 2) / n;
  double rest = std::numbers::pi / 2 *
                static_cast<double>(quarters * n - 4 * k) /
                static_cast<double>(n);
  std::complex<double> root = std::polar(1.0, rest);
  for (; quarters > 0; --quarters)
    root = {root.imag(), -root.real()};
  return isInverse ? std::conj(root) : root;
}

std::optional<std::vector<int>> smallFactorsOf(int64_t length) {
  std::vector<int> factors;
  for (int factor = 2; factor <= kMaxRadix && length > 1; ++factor)
    for (; length % factor == 0; length /= factor)
      factors.push_back(factor);
  return length == 1 ? std::optional(factors) : std::nullopt;
}

template <typename Real>
Stockham<Real>::Stockham(int64_t length, bool isInverse)
    : length(length), isInverse(isInverse), roots(length) {
  std::vector<int> factors = *smallFactorsOf(length);
  for (int factor : factors) {
    if (factor == 2 && !radices.empty() && radices.back() == 2)
      radices.back() = 4;
    else
      radices.push_back(factor);
  }
  for (int64_t k = 0; k < length; ++k)
    roots[k] = rootOfUnity(k, length, isInverse);
}

template <typename Real>
Real *Stockham<Real>::run(Real *data, Real *spare) const {
  int64_t stride = 1;
  for (int radix : radices) {
    withRegisters([&](auto registers) {
      using Step = Pass<Real, decltype(registers)::template kLanes<Real>>;
      Step pass{reinterpret_cast<Step::Z *>(data),
                reinterpret_cast<Step::Z *>(spare),
                roots.data(),
                isInverse,
                radix,
                stride,
                length / radix};
      switch (radix) {
      case 2:
        return pass.template run<2>();
      case 3:
        return pass.template run<3>();
      case 4:
        return pass.template run<4>();
      case 5:
        return pass.template run<5>();
      default:
        return pass.template run<0>();
      }
    });
    stride *= radix;
    std::swap(data, spare);
  }
  return data;
}

template class Stockham<float>;
template class Stockham<double>;

} // namespace statelift::exec
