#include "Exec/Kernels/Fourier.h"

#include "Exec/Kernels/Fourier/Plans.h"

namespace statelift::exec {
namespace {

template <typename Real>
class FourierKernel : public LibraryKernel {
public:
  explicit FourierKernel(const FourierTransform &transform)
      : transform(transform) {}

  void run(const KernelCall &call) override {
    auto [dtype, outer, length, inner, isInverse, isReal] = transform;
    if (outer * length * inner == 0)
      return;
    if (!plan || plan->length != length)
      plan.emplace(length);
    // Fewer elements are not worth waking a thread for.
    constexpr int64_t kMinSharedElements = 1 << 13;
    auto runWith = [&](auto source, auto sink) {
      plan->run(outer * inner, source, sink,
                outer * length * inner < kMinSharedElements
                    ? 1
                    : call.options.threads);
    };
    if (!isReal)
      betweenComplex(call, runWith);
    else if (isInverse)
      toReal(call, runWith);
    else
      fromReal(call, runWith);
  }

private:
  using Complex = std::complex<Real>;

  /// Returns a function that finds an element of a line of `size` elements.
  template <typename T>
  auto lineOf(void *array, int64_t size, int64_t line) const {
    int64_t inner = transform.inner;
    T *first =
        static_cast<T *>(array) +
        (inner == 1 ? line * size : line / inner * size * inner + line % inner);
    return [=](int64_t i) -> T & { return first[i * inner]; };
  }

  /// Swapping the parts of the elements, before and after, gives the inverse.
  void betweenComplex(const KernelCall &call, auto runWith) const {
    int64_t length = transform.length;
    int first = transform.isInverse;
    Real factor = transform.isInverse ? Real(1) / length : 1;
    using Parts = std::array<Real, 2>;
    runWith(
        [&](int64_t line) {
          auto at = lineOf<Parts>(call.addresses[0], length, line);
          return
              [=](int64_t i) { return Complex(at(i)[first], at(i)[!first]); };
        },
        [&](int64_t line) {
          auto at = lineOf<Parts>(call.addresses[1], length, line);
          return [=](int64_t k, Complex z) {
            at(k)[first] = z.real() * factor;
            at(k)[!first] = z.imag() * factor;
          };
        });
  }

  // The zero and Nyquist frequencies are exactly real, even beside a NaN.

  void fromReal(const KernelCall &call, auto runWith) const {
    int64_t length = transform.length;
    runWith(
        [&](int64_t line) {
          auto at = lineOf<Real>(call.addresses[0], length, line);
          return [=](int64_t i) { return Complex(at(i)); };
        },
        [&](int64_t line) {
          auto at = lineOf<Complex>(call.addresses[1], length / 2 + 1, line);
          return [=](int64_t k, Complex z) {
            if (2 * k <= length)
              at(k) = k == 0 || 2 * k == length ? z.real() : z;
          };
        });
  }

  void toReal(const KernelCall &call, auto runWith) const {
    int64_t length = transform.length;
    Real factor = Real(1) / length;
    runWith(
        [&](int64_t line) {
          auto at = lineOf<Complex>(call.addresses[0], length / 2 + 1, line);
          return [=](int64_t k) -> Complex {
            if (2 * k > length)
              return at(length - k);
            return k == 0 || 2 * k == length ? at(k).real() : std::conj(at(k));
          };
        },
        [&](int64_t line) {
          auto at = lineOf<Real>(call.addresses[1], length, line);
          return [=](int64_t i, Complex z) { at(i) = z.real() * factor; };
        });
  }

  const FourierTransform &transform;
  std::optional<FourierPlan<Real>> plan;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const FourierTransform &transform) {
  if (transform.dtype == DType::Complex64)
    return std::make_unique<FourierKernel<float>>(transform);
  return std::make_unique<FourierKernel<double>>(transform);
}

} // namespace statelift::exec
