// Connectionist temporal classification (Graves et al., 2006): what its loss
// and its decoders share.
#pragma once

#include "Host/Kernels/Kernel.h"

#include <cmath>

namespace statelift::host {

/// The logits `[time, batch, classes]` in input 0, and each sequence's length.
struct Logits {
  Logits(KernelCall &call, int64_t lengthsInput);

  template <typename Real>
  std::span<Real> at(int64_t time, int64_t item) const {
    return values.as<Real>().subspan((time * batch + item) * classes, classes);
  }

  /// Runs `task` for each sequence, with a zero of the logits' C++ type. Each
  /// logit takes about `cost` multiplications' time.
  template <typename Task>
  void forEachSequence(double cost, Task task) const {
    share(cost, [&](int64_t item) {
      values.dtype() == DType::Float32 ? task(item, float{})
                                       : task(item, double{});
    });
  }

  Tensor values;
  Shape lengths;
  int64_t batch, classes;

private:
  void share(double cost, function_ref<void(int64_t)> task) const;

  int threads;
};

/// The logarithm of a probability of zero.
inline constexpr float kNever = -std::numeric_limits<float>::infinity();

/// Returns `log(exp(a) + exp(b))`.
template <typename Real>
Real logSum(Real a, Real b) {
  if (a < b)
    std::swap(a, b);
  return b == kNever ? a : a + std::log(1 + std::exp(b - a));
}

/// Sets `probabilities` to the softmax of `logits`, and returns what their
/// logarithms lack of the logits.
template <typename Real>
Real softmax(std::span<Real> logits, std::span<Real> probabilities) {
  Real largest = std::ranges::max(logits);
  double total = 0;
  for (auto [logit, probability] : llvm::zip(logits, probabilities))
    total += probability = std::exp(logit - largest);
  for (auto inverse = static_cast<Real>(1 / total);
       Real &probability : probabilities)
    probability *= inverse;
  return largest + static_cast<Real>(std::log(total));
}

HostKernel makeCtcLoss(Setup &setup);
HostKernel makeGreedyDecoder(Setup &setup);
HostKernel makeBeamSearchDecoder(Setup &setup);

} // namespace statelift::host
