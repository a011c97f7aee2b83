#include "Exec/Kernels/Fourier.h"

#include <unsupported/Eigen/FFT>
#include <utility>

namespace statelift::exec {
namespace {

template <typename Real>
class FourierKernel : public LibraryKernel {
public:
  explicit FourierKernel(const FourierTransform &transform)
      : transform(transform) {}

  void resize() override {
    // Eigen would keep the factors of every length.
    if (std::exchange(plannedLength, transform.length) != transform.length)
      fft.impl().clear();
  }

  void run(const KernelCall &call) override {
    auto *from = static_cast<const std::complex<Real> *>(call.addresses[0]);
    auto *to = static_cast<std::complex<Real> *>(call.addresses[1]);
    int64_t length = transform.length;
    for (int64_t start = 0; start < transform.count; start += length) {
      if (length == 1) // Eigen does not take this case.
        to[start] = from[start];
      else if (transform.isInverse)
        fft.inv(to + start, from + start, length);
      else
        fft.fwd(to + start, from + start, length);
    }
  }

private:
  const FourierTransform &transform;
  int64_t plannedLength = 0;
  /// It keeps its twiddle factors and its scratch space from run to run.
  Eigen::FFT<Real> fft;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const FourierTransform &transform) {
  if (transform.dtype == DType::Complex64)
    return std::make_unique<FourierKernel<float>>(transform);
  return std::make_unique<FourierKernel<double>>(transform);
}

} // namespace statelift::exec
