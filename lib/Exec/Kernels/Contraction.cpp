#include "Exec/Kernels/Contraction.h"

#include "Exec/Kernels/NestProduct.h"
#include "Exec/Kernels/PackedWeight.h"

#include <algorithm>

namespace statelift::exec {
namespace {

template <typename T>
class TypedContraction : public ContractionKernel {
public:
  explicit TypedContraction(const Contraction &contraction)
      : contraction(contraction), parts(contraction.nests.size()) {
    TypedContraction::resize();
  }

  void resize() override {
    for (size_t index = 0; index < parts.size(); ++index)
      parts[index].setUp(contraction.nests[index], contraction);
    // The dimensions after the last one that is padded need no visit.
    paddedRank = contraction.low.size();
    while (paddedRank > 0 &&
           contraction.low[paddedRank - 1] + contraction.high[paddedRank - 1] ==
               0)
      --paddedRank;
    if (paddedRank > 0)
      strides = rowMajorStrides(contraction.shape);
  }

  void prepare(const KernelCall &call) override {
    void *const *address = call.addresses;
    arrays.lhs = static_cast<const T *>(*address++);
    arrays.rhs = *address++;
    for (size_t i = 0; i < numOperandsOf(contraction.widening); ++i)
      arrays.wideningOperands[i] = static_cast<const T *>(*address++);
    arrays.to = Destination<T>::take(contraction.epilogue, call, address);
    DerivedSource weight =
        contraction.keepsPackedRhs ? call.sourceOf(1) : DerivedSource();
    for (Part &part : parts)
      part.packed = part.packedForm(arrays.rhs, weight, call);
  }

  void run(const KernelCall &call) override {
    prepare(call);
    zeroPadding(arrays.to.out, 0);
    for (Part &part : parts)
      part.product->run(arrays, part.packed, call.options.threads);
  }

  void runPart(const void *lhs, void *out, Range rows,
               Range columns) const override {
    typename NestProduct<T>::Arrays moved = arrays;
    moved.lhs = static_cast<const T *>(lhs);
    moved.to.out = static_cast<T *>(out);
    parts[0].product->runPart(moved, parts[0].packed, rows, columns);
  }

  int64_t panelWidth() const override { return parts[0].product->panelWidth(); }

private:
  struct Part {
    void setUp(const Nest &nest, const Contraction &whole) {
      NestProduct<T> next(nest, whole.epilogue.channels, whole.rhsDType,
                          whole.widening);
      if (slot && !next.packsLike(*product))
        slot.reset();
      packedBytes = next.packedBytes();
      product = std::move(next);
    }

    /// Returns the cached packed form of `rhs`, or null if it has none.
    const std::byte *packedForm(const void *rhs, DerivedSource weight,
                                const KernelCall &call) {
      if (!weight.derived || packedBytes == 0)
        return nullptr;
      if (!slot)
        slot.emplace(product->packedLayout(), packedBytes);
      return slot->get(weight, call.id, [&](std::byte *to) {
        product->packAll(rhs, to, call.options.threads);
      });
    }

    std::optional<NestProduct<T>> product;
    int64_t packedBytes = 0;
    std::optional<PackedWeight> slot;
    const std::byte *packed = nullptr;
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
  typename NestProduct<T>::Arrays arrays;
};

} // namespace

std::unique_ptr<ContractionKernel> makeKernel(const Contraction &contraction) {
  if (contraction.dtype == DType::Float32)
    return std::make_unique<TypedContraction<float>>(contraction);
  return std::make_unique<TypedContraction<double>>(contraction);
}

} // namespace statelift::exec
