// Tensors of variants. A scalar one is the variant itself, and any other is a
// VariantArray. tf.map_fn makes them of the rows of a ragged or sparse tensor.
// Every function throws Error.
#pragma once

#include "Host/Kernels/Variants.h"

namespace statelift::host {

/// Its items are the variants, in row-major order.
struct VariantArray : Container {
  Shape shape;
};

/// Returns a tensor of variants, whose `elements` must fill the shape.
Datum variantTensor(Shape shape, std::vector<Datum> elements);
/// Returns the elements of a tensor of variants. They live as long as it does.
ArrayRef<Datum> variantsOf(const Datum &tensor);
/// Returns the shape of a tensor of any dtype.
Shape shapeOf(const Datum &tensor);

/// Picks slices along the first axis of a tensor of variants. The result has
/// the shape `outer` in place of that axis.
Datum takeVariants(const Datum &tensor, ArrayRef<int64_t> rows, Shape outer);
/// Stacks the items of a list. One that is unset gives variants that hold
/// nothing.
Datum stackVariants(ArrayRef<Datum> items, PartialShape itemShape);

void addRaggedVariantKernels(KernelTable &ops);
void addSparseVariantKernels(KernelTable &ops);

} // namespace statelift::host
