#include "Exec/Kernels/Contraction.h"

#include "statelift/Error.h"

#include <algorithm>

namespace statelift::exec {
namespace {

template <typename T>
class ContractionKernel : public LibraryKernel {
public:
  explicit ContractionKernel(const Contraction &contraction)
      : steps(contraction.epilogue.steps), shape(contraction.shape),
        strides(rowMajorStrides(shape)), low(contraction.low),
        high(contraction.high) {
    for (const Nest &nest : contraction.nests)
      parts.push_back({{nest, contraction.epilogue}});
    // The dimensions after the last one that is padded need no visit.
    while (!low.empty() && low.back() + high[low.size() - 1] == 0)
      low.pop_back();
  }

  void run(const KernelCall &call) override {
    void *const *address = call.addresses;
    auto next = [&] { return static_cast<T *>(*address++); };
    typename NestProduct<T>::Arrays arrays{next(), next()};
    for (size_t i = 0; i < steps.size(); ++i)
      arrays.operands[i] = steps[i].hasOperand() ? next() : nullptr;
    arrays.out = next();
    zeroPadding(arrays.out, 0);
    DerivedSource weight = call.sourceOf(1);
    for (Part &part : parts)
      part.product.run(arrays, part.packedForm(arrays.rhs, weight, call.id),
                       call.options.threads);
  }

private:
  struct Part {
    /// Returns the cached packed form of `rhs`, or null if it has none.
    const T *packedForm(const T *rhs, DerivedSource weight, uint64_t callId) {
      if (!weight.derived || packedBytes == 0)
        return nullptr;
      if (!slot)
        slot.emplace(product.packedLayout(), std::vector{packedBytes},
                     DeriveOn::Reuse);
      auto dataOf = [](const DerivedResults &results) {
        return reinterpret_cast<T *>(results[0].storage.data());
      };
      try {
        DerivedResults *packed = slot->get(
            {&weight, 1},
            [&](DerivedResults &results) {
              product.packAll(rhs, dataOf(results));
            },
            callId);
        return packed ? dataOf(*packed) : nullptr;
      } catch (const Error &) {
        // Memory has run out, and the product does not need the packed form.
        return nullptr;
      }
    }

    NestProduct<T> product;
    int64_t packedBytes = product.packedBytes();
    std::optional<DerivedSlot> slot;
  };

  void zeroPadding(T *out, size_t d) const {
    if (d == low.size())
      return;
    int64_t end = shape[d] - high[d];
    std::fill_n(out, low[d] * strides[d], 0);
    std::fill_n(out + end * strides[d], high[d] * strides[d], 0);
    for (int64_t i = low[d]; i < end && d + 1 < low.size(); ++i)
      zeroPadding(out + i * strides[d], d + 1);
  }

  std::vector<EpilogueStep> steps;
  Shape shape, strides, low, high;
  std::vector<Part> parts;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Contraction &contraction) {
  if (contraction.dtype == DType::Float32)
    return std::make_unique<ContractionKernel<float>>(contraction);
  return std::make_unique<ContractionKernel<double>>(contraction);
}

} // namespace statelift::exec
