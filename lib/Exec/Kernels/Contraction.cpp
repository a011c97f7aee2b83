#include "Exec/Kernels/Contraction.h"

#include "Base/Memory.h"
#include "statelift/Error.h"

#include <algorithm>

namespace statelift::exec {
namespace {

template <typename T>
class ContractionKernel : public LibraryKernel {
public:
  explicit ContractionKernel(const Contraction &contraction)
      : contraction(contraction), parts(contraction.nests.size()) {
    ContractionKernel::resize();
  }

  void resize() override {
    for (size_t index = 0; index < parts.size(); ++index)
      parts[index].setUp(contraction.nests[index], contraction.epilogue);
    // The dimensions after the last one that is padded need no visit.
    paddedRank = contraction.low.size();
    while (paddedRank > 0 &&
           contraction.low[paddedRank - 1] + contraction.high[paddedRank - 1] ==
               0)
      --paddedRank;
    if (paddedRank > 0)
      strides = rowMajorStrides(contraction.shape);
  }

  void run(const KernelCall &call) override {
    void *const *address = call.addresses;
    auto next = [&] { return static_cast<T *>(*address++); };
    typename NestProduct<T>::Arrays arrays{
        next(), next(), Destination<T>::take(contraction.epilogue, address)};
    zeroPadding(arrays.to.out, 0);
    DerivedSource weight =
        contraction.keepsPackedRhs ? call.sourceOf(1) : DerivedSource();
    for (Part &part : parts)
      part.product->run(arrays, part.packedForm(arrays.rhs, weight, call),
                        call.options.threads);
  }

private:
  struct Part {
    void setUp(const Nest &nest, const Epilogue &epilogue) {
      NestProduct<T> next(nest, epilogue.channels);
      if (slot && !next.packsLike(*product))
        slot.reset();
      packedBytes = next.packedBytes();
      product = std::move(next);
    }

    /// Returns the cached packed form of `rhs`, or null if it has none.
    const T *packedForm(const T *rhs, DerivedSource weight,
                        const KernelCall &call) {
      if (!weight.derived || packedBytes == 0)
        return nullptr;
      if (!slot)
        slot.emplace(product->packedLayout(), std::vector{packedBytes},
                     DeriveOn::Reuse);
      auto dataOf = [](const DerivedResults &results) {
        return reinterpret_cast<T *>(results[0].storage.data());
      };
      try {
        DerivedResults *packed = slot->get(
            {&weight, 1},
            [&](DerivedResults &results) {
              Tensor &packed = results[0].storage;
              preferHugePages({packed.data(), packed.byteSize()});
              product->packAll(rhs, dataOf(results), call.options.threads);
            },
            call.id);
        return packed ? dataOf(*packed) : nullptr;
      } catch (const Error &) {
        // Memory has run out, and the product does not need the packed form.
        return nullptr;
      }
    }

    std::optional<NestProduct<T>> product;
    int64_t packedBytes = 0;
    std::optional<DerivedSlot> slot;
  };

  void zeroPadding(T *out, size_t d) const {
    if (d == paddedRank)
      return;
    const Shape &low = contraction.low;
    const Shape &high = contraction.high;
    int64_t end = contraction.shape[d] - high[d];
    std::fill_n(out, low[d] * strides[d], 0);
    std::fill_n(out + end * strides[d], high[d] * strides[d], 0);
    for (int64_t i = low[d]; i < end && d + 1 < paddedRank; ++i)
      zeroPadding(out + i * strides[d], d + 1);
  }

  const Contraction &contraction;
  size_t paddedRank = 0;
  Shape strides;
  std::vector<Part> parts;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Contraction &contraction) {
  if (contraction.dtype == DType::Float32)
    return std::make_unique<ContractionKernel<float>>(contraction);
  return std::make_unique<ContractionKernel<double>>(contraction);
}

} // namespace statelift::exec
