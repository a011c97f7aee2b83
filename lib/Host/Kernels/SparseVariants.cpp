// Sparse tensors as variants, which is how tf.map_fn passes their rows around.
// Each takes three, which hold its indices, its values and its shape.

#include "Dialect/TF/Types.h"
#include "Host/Kernels/Sparse.h"
#include "Host/Kernels/VariantArrays.h"

namespace statelift::host {
namespace {

constexpr int64_t kNumParts = 3;

struct Box : Container {};

void appendBoxes(std::vector<Datum> &variants, ArrayRef<Datum> parts) {
  for (const Datum &part : parts) {
    auto box = std::make_shared<Box>();
    box->items.push_back(part);
    variants.emplace_back(std::move(box));
  }
}

Datum unbox(const Datum &variant) {
  const auto *box = variantAs<Box>(variant);
  require(box, "one of its variants holds no part of a sparse tensor");
  return box->items.front();
}

Data serialize(KernelCall &call) {
  readPattern(call, 0);
  std::vector<Datum> variants;
  appendBoxes(variants, {call[0], call[1], call[2]});
  return {variantTensor({kNumParts}, std::move(variants))};
}

Data serializeRows(KernelCall &call) {
  SparsityPattern whole = readPattern(call, 0);
  require(whole.rank() > 1, "a sparse tensor of shape ", whole.shape,
          " has no rows that are sparse tensors");
  whole.requireInBounds();
  whole.requireOrdered();
  Shape shape{whole.shape[0], kNumParts};
  std::vector<Datum> variants;
  variants.reserve(numElements(shape));
  for (int64_t row = 0, entry = 0; row < whole.shape[0]; ++row) {
    SparsityPattern part{ArrayRef(whole.shape).drop_front()};
    for (; entry < whole.size && whole[entry][0] == row; ++entry)
      part.append(whole[entry].drop_front());
    appendBoxes(variants,
                part.with(rowsOf(call[1], entry - part.size, part.size)));
  }
  return {variantTensor(shape, std::move(variants))};
}

/// The sparse tensors are stacked, and padded to the largest of their shapes.
Data deserialize(KernelCall &call, DType dtype) {
  Shape outer = shapeOf(call.input(0));
  ArrayRef<Datum> variants = variantsOf(call.input(0));
  require(!outer.empty() && outer.back() == kNumParts && !variants.empty(),
          "variants of shape ", outer, " hold no sparse tensor");
  outer.pop_back();

  SparsityPattern whole{outer};
  std::vector<Tensor> values;
  for (int64_t position = 0; !variants.empty(); ++position) {
    Data parts = llvm::map_to_vector(variants.take_front(kNumParts), unbox);
    variants = variants.drop_front(kNumParts);
    requireType(parts[1], dtype);
    KernelCall unboxed(parts, call.call, call.threads);
    SparsityPattern part = readPattern(unboxed, 0);
    if (position == 0)
      llvm::append_range(whole.shape, part.shape);
    require(whole.shape.size() == outer.size() + part.shape.size(),
            "its sparse tensors differ in rank");
    for (auto [size, own] :
         llvm::zip(llvm::drop_begin(whole.shape, outer.size()), part.shape))
      size = std::max(size, own);
    for (int64_t entry = 0; entry < part.size; ++entry) {
      appendCoordinates(whole.indices, position, outer);
      whole.append(part[entry]);
    }
    values.push_back(unboxed[1]);
  }
  Tensor joined(dtype, {whole.size});
  for (int64_t offset = 0; const Tensor &part : values) {
    copyElements(part, 0, joined, offset, part.size());
    offset += part.size();
  }
  return whole.with(joined);
}

void requireVariants(TypeRange types) {
  require(!types.empty() && tf::isVariant(types.front()),
          ErrorKind::Unsupported,
          "statelift does not serialize sparse tensors as strings; pass their "
          "parts, or use out_type=tf.variant");
}

} // namespace

void addSparseVariantKernels(KernelTable &ops) {
  for (auto [name, kernel] : {std::pair("SerializeSparse", &serialize),
                              std::pair("SerializeManySparse", &serializeRows)})
    ops.add(name, [kernel](Setup &op) -> HostKernel {
      requireVariants(op.resultTypes());
      return kernel;
    });
  ops.add("DeserializeSparse", [](Setup &op) -> HostKernel {
    requireVariants(op.inputTypes());
    return [dtype = op.resultDType(1)](KernelCall &call) {
      return deserialize(call, dtype);
    };
  });
}

} // namespace statelift::host
