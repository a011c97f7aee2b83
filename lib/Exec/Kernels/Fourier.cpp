#include "Engine/Plan/LibraryCalls.h"
#include "IR/Attributes.h"

#include <mutex>
#include <unsupported/Eigen/FFT>

namespace statelift::engine {
namespace {

template <typename Real>
LibraryCall transformRows(int64_t count, int64_t length, bool inverse) {
  // It keeps its tables of factors, and its scratch space, from call to call.
  auto fft = std::make_shared<Eigen::FFT<Real>>();
  auto mutex = std::make_shared<std::mutex>();
  return [=](void *const *addresses, const CallOptions &) {
    std::scoped_lock lock(*mutex);
    auto *from = static_cast<const std::complex<Real> *>(addresses[0]);
    auto *to = static_cast<std::complex<Real> *>(addresses[1]);
    for (int64_t start = 0; start < count; start += length) {
      if (length == 1) // Eigen does not take this case.
        to[start] = from[start];
      else if (inverse)
        fft->inv(to + start, from + start, length);
      else
        fft->fwd(to + start, from + start, length);
    }
  };
}

} // namespace

LibraryCall makeFourierTransform(hlo::FftOp fft) {
  auto *transform = dtypeOf(fft.getResult()) == DType::Complex64
                        ? transformRows<float>
                        : transformRows<double>;
  return transform(numElements(fft.getResult()), fft.getFftLength()[0],
                   fft.getFftType() == hlo::FftType::IFFT);
}

} // namespace statelift::engine
