#include "Exec/Kernels/Fourier.h"

#include "Exec/Kernels/Fourier/Plans.h"

namespace statelift::exec {
namespace {

/// Fewer elements are not worth waking a thread for.
constexpr int64_t kMinSharedElements = 1 << 14;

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
      plan.emplace(length, isInverse);
    Lines<Real> from{static_cast<Real *>(call.addresses[0]), length, inner};
    Lines<Real> to{static_cast<Real *>(call.addresses[1]), length, inner};
    if (isReal) {
      (isInverse ? to : from).form = LineForm::Real;
      (isInverse ? from : to).form = LineForm::HalfSpectrum;
    }
    if (isInverse)
      to.factor = Real(1) / length;
    bool isShared = outer * length * inner >= kMinSharedElements;
    plan->run(from, to, outer * inner, isShared ? call.options.threads : 1);
  }

private:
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
