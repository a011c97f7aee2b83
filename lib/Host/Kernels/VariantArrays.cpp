#include "Host/Kernels/VariantArrays.h"

#include "Host/Kernels/Families.h"

namespace statelift::host {
namespace {

constexpr StringLiteral kOnlyRows =
    "a tensor of variants can only be indexed along its first axis";

HostKernel gather(Setup &op) {
  require(op.intAttr("batch_dims") == 0, ErrorKind::Unsupported, kOnlyRows);
  return [](KernelCall &call) {
    int64_t axis = call.integer(2);
    require(axis == 0 || axis == -std::ssize(shapeOf(call.input(0))),
            ErrorKind::Unsupported, kOnlyRows);
    return Data{takeVariants(call.input(0), call.integers(1), call[1].shape())};
  };
}

/// Takes only the forms `x[i]` and `x[i, ...]`, which a vectorized map has.
HostKernel stridedSlice(Setup &op) {
  bool hasEllipsis = op.intAttr("ellipsis_mask") == 2;
  bool isPlain = op.intAttr("shrink_axis_mask") == 1 &&
                 (hasEllipsis || op.intAttr("ellipsis_mask") == 0);
  for (StringRef mask : {"begin_mask", "end_mask", "new_axis_mask"})
    isPlain &= op.intAttr(mask) == 0;
  require(isPlain, ErrorKind::Unsupported, kOnlyRows);
  return [hasEllipsis](KernelCall &call) {
    require(call[1].size() == 1 + hasEllipsis, ErrorKind::Unsupported,
            kOnlyRows);
    int64_t row = call.integers(1).front();
    if (Shape shape = shapeOf(call.input(0)); row < 0 && !shape.empty())
      row += shape[0];
    return Data{takeVariants(call.input(0), row, {})};
  };
}

} // namespace

Datum variantTensor(Shape shape, std::vector<Datum> elements) {
  require(numElements(shape) == std::ssize(elements), elements.size(),
          " variants do not fill the shape ", shape);
  if (shape.empty())
    return std::move(elements.front());
  auto array = std::make_shared<VariantArray>();
  for (const Datum &element : elements)
    array->updateDepthFor(element);
  array->shape = std::move(shape);
  array->items = std::move(elements);
  return array;
}

ArrayRef<Datum> variantsOf(const Datum &tensor) {
  if (const auto *array = variantAs<VariantArray>(tensor))
    return array->items;
  require(variantAs<Variant>(tensor), "it needs a tensor of variants");
  return tensor;
}

Shape shapeOf(const Datum &tensor) {
  if (const auto *array = variantAs<VariantArray>(tensor))
    return array->shape;
  const auto *plain = std::get_if<Tensor>(&tensor);
  return plain ? plain->shape() : Shape();
}

Datum takeVariants(const Datum &tensor, ArrayRef<int64_t> rows, Shape outer) {
  const auto *array = variantAs<VariantArray>(tensor);
  require(array, "its input is no tensor of variants that has rows");
  ArrayRef<int64_t> rowShape = ArrayRef(array->shape).drop_front();
  int64_t rowSize = numElements(rowShape);
  std::vector<Datum> taken;
  for (int64_t row : rows) {
    require(0 <= row && row < array->shape[0], "the index ", row,
            " is not in [0, ", array->shape[0], ")");
    llvm::append_range(taken,
                       ArrayRef(array->items).slice(row * rowSize, rowSize));
  }
  llvm::append_range(outer, rowShape);
  return variantTensor(std::move(outer), std::move(taken));
}

Datum stackVariants(ArrayRef<Datum> items, PartialShape itemShape) {
  for (const Datum &item : items)
    if (variantAs<Container>(item))
      itemShape = merge(itemShape, shapeOf(item));
  require(isComplete(itemShape),
          "the list is read before any write gives its items a shape; set its "
          "element_shape");
  Shape shape = itemShape.value_or(Shape());
  int64_t itemSize = numElements(shape);
  shape.insert(shape.begin(), std::ssize(items));
  Datum nothing = std::make_shared<Variant>();
  std::vector<Datum> elements;
  elements.reserve(numElements(shape));
  for (const Datum &item : items) {
    requireType(item, std::nullopt);
    if (variantAs<Container>(item))
      llvm::append_range(elements, variantsOf(item));
    else
      elements.insert(elements.end(), itemSize, nothing);
  }
  return variantTensor(std::move(shape), std::move(elements));
}

void addVariantArrayKernels(KernelTable &ops) {
  ops.add("Shape", [](Setup &op) -> HostKernel {
    return [dtype = op.resultDType()](KernelCall &call) {
      return Data{integerVector(shapeOf(call.input(0)), dtype)};
    };
  });
  ops.add("GatherV2", gather);
  ops.add("StridedSlice", stridedSlice);
  addRaggedVariantKernels(ops);
  addSparseVariantKernels(ops);
}

} // namespace statelift::host
