#include "Exec/Kernels/Contraction.h"

#include "Exec/Kernels/FastProduct.h"
#include "Exec/Kernels/PackedWeight.h"
#include "Exec/Threads.h"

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
    typename NestProduct<T>::Arrays next{static_cast<const T *>(*address++),
                                         *address++};
    for (size_t i = 0; i < numOperandsOf(contraction.widening); ++i)
      next.wideningOperands[i] = static_cast<const T *>(*address++);
    next.to = Destination<T>::take(contraction.epilogue, call, address);
    setForTasks(arrays, next);
    DerivedSource weight =
        contraction.keepsPackedRhs ? call.sourceOf(1) : DerivedSource();
    for (Part &part : parts)
      setForTasks(part.packed, part.packedForm(arrays.rhs, weight, call));
  }

  void run(const KernelCall &call) override {
    prepare(call);
    zeroPadding(arrays.to.out, 0);
    for (Part &part : parts)
      part.product->run(arrays, part.packed, call.options.threads);
  }

  void runPart(const void *lhs, void *out, Range rows,
               Range columns) const override {
    parts[0].product->runPart(arraysAt(lhs, out), parts[0].packed, rows,
                              columns);
  }

  int64_t panelWidth() const override { return parts[0].product->panelWidth(); }

protected:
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

  NestProduct<T>::Arrays arraysAt(const void *lhs, void *out) const {
    typename NestProduct<T>::Arrays moved = arrays;
    moved.lhs = static_cast<const T *>(lhs);
    moved.to.out = static_cast<T *>(out);
    return moved;
  }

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
  typename NestProduct<T>::Arrays arrays{};
};

/// A contraction of one nest with a weight in float32. It takes the fast inner
/// product at the sizes where that pays.
class WeightContraction : public TypedContraction<float> {
public:
  explicit WeightContraction(const Contraction &contraction)
      : TypedContraction(contraction), fast(*parts[0].product),
        isFast(FastProduct::suits(parts[0].product->shape())) {}

  void resize() override {
    TypedContraction::resize();
    isFast = FastProduct::suits(parts[0].product->shape());
    if (!parts[0].slot)
      facts.reset();
  }

  void prepare(const KernelCall &call) override {
    TypedContraction::prepare(call);
    if (!isFast)
      return;
    cached = {parts[0].packed};
    if (!facts)
      facts.emplace("examine after " + parts[0].product->packedLayout(),
                    fast.factsBytes(), DeriveOn::FirstUse);
    if (cached.packed)
      cached.facts = facts->get(call.sourceOf(1), call.id, [&](std::byte *to) {
        fast.examineAll(arrays.rhs, cached.packed, to, call.options.threads);
      });
    magnitude = fast.magnitude(arrays.rhs, cached);
  }

  void run(const KernelCall &call) override {
    if (!isFast)
      return TypedContraction::run(call);
    prepare(call);
    zeroPadding(arrays.to.out, 0);
    fast.run(arrays, cached, magnitude, call.options.threads);
  }

  void runPart(const void *lhs, void *out, Range rows,
               Range columns) const override {
    if (isFast)
      fast.runPart(arraysAt(lhs, out), cached, magnitude, rows, columns);
    else
      TypedContraction::runPart(lhs, out, rows, columns);
  }

private:
  FastProduct fast;
  bool isFast;
  std::optional<PackedWeight> facts;
  FastProduct::Cached cached{};
  float magnitude = 0;
};

} // namespace

std::unique_ptr<ContractionKernel> makeKernel(const Contraction &contraction) {
  if (contraction.hasWeight && contraction.keepsPackedRhs &&
      contraction.rhsDType == DType::Float32 && contraction.nests.size() == 1)
    return std::make_unique<WeightContraction>(contraction);
  if (contraction.dtype == DType::Float32)
    return std::make_unique<TypedContraction<float>>(contraction);
  return std::make_unique<TypedContraction<double>>(contraction);
}

} // namespace statelift::exec
