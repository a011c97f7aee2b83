// Sparse tensors as variants, which is how tf.map_fn passes their rows around,
// or as strings. Each takes three, which hold its indices, its values and its
// shape.

#include "Dialect/TF/Types.h"
#include "Host/Kernels/Parsing/Tensors.h"
#include "Host/Kernels/Sparse.h"
#include "Host/Kernels/VariantArrays.h"

namespace statelift::host {
namespace {

constexpr int64_t kNumParts = 3;

struct Box : Container {};

/// Returns a tensor of `shape` whose elements each hold one of the `parts`.
Datum pack(Shape shape, ArrayRef<Datum> parts, bool asStrings) {
  if (asStrings) {
    std::vector<std::string> strings;
    for (const Datum &part : parts)
      strings.push_back(toTensorProto(std::get<Tensor>(part)));
    return stringTensor(std::move(shape), std::move(strings));
  }
  std::vector<Datum> variants;
  for (const Datum &part : parts) {
    auto box = std::make_shared<Box>();
    box->items.push_back(part);
    variants.emplace_back(std::move(box));
  }
  return variantTensor(std::move(shape), std::move(variants));
}

/// Returns the parts of the sparse tensor at `position` in input 0.
Data unpack(KernelCall &call, int64_t position, DType valuesDType) {
  Data parts;
  for (int64_t index = position * kNumParts;
       DType dtype : {DType::Int64, valuesDType, DType::Int64}) {
    if (std::holds_alternative<Tensor>(call.input(0))) {
      parts.emplace_back(fromTensorProto(call.strings(0)[index++], dtype));
      continue;
    }
    const auto *box = variantAs<Box>(variantsOf(call.input(0))[index++]);
    require(box, "one of its variants holds no part of a sparse tensor");
    parts.push_back(box->items.front());
    requireType(parts.back(), dtype);
  }
  return parts;
}

Data serialize(KernelCall &call, bool asStrings) {
  readPattern(call, 0);
  return {pack({kNumParts}, {call[0], call[1], call[2]}, asStrings)};
}

Data serializeRows(KernelCall &call, bool asStrings) {
  SparsityPattern whole = readPattern(call, 0);
  require(whole.rank() > 1, "a sparse tensor of shape ", whole.shape,
          " has no rows that are sparse tensors");
  whole.requireInBounds();
  whole.requireOrdered();
  Shape shape{whole.shape[0], kNumParts};
  std::vector<Datum> parts;
  parts.reserve(numElements(shape));
  for (int64_t row = 0, entry = 0; row < whole.shape[0]; ++row) {
    SparsityPattern part{ArrayRef(whole.shape).drop_front()};
    for (; entry < whole.size && whole[entry][0] == row; ++entry)
      part.append(whole[entry].drop_front());
    llvm::append_range(
        parts, part.with(rowsOf(call[1], entry - part.size, part.size)));
  }
  return {pack(shape, parts, asStrings)};
}

/// The sparse tensors are stacked, and padded to the largest of their shapes.
Data deserialize(KernelCall &call, DType dtype) {
  Shape outer = shapeOf(call.input(0));
  require(!outer.empty() && outer.back() == kNumParts && numElements(outer) > 0,
          "its input of shape ", outer, " holds no sparse tensor");
  outer.pop_back();

  SparsityPattern whole{outer};
  std::vector<Tensor> values;
  for (int64_t position = 0; position < numElements(outer); ++position) {
    Data parts = unpack(call, position, dtype);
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

} // namespace

void addSparseVariantKernels(KernelTable &ops) {
  for (auto [name, kernel] : {std::pair("SerializeSparse", &serialize),
                              std::pair("SerializeManySparse", &serializeRows)})
    ops.add(name, [kernel](Setup &op) -> HostKernel {
      bool asStrings = llvm::none_of(op.resultTypes(), tf::isVariant);
      return [=](KernelCall &call) { return kernel(call, asStrings); };
    });
  ops.add("DeserializeManySparse DeserializeSparse",
          [](Setup &op) -> HostKernel {
            return [dtype = op.resultDType(1)](KernelCall &call) {
              return deserialize(call, dtype);
            };
          });
}

} // namespace statelift::host
