#include "Engine/Library/Library.h"

#include "Support/Attributes.h"

namespace statelift::engine {
namespace {

using namespace hlo;

bool isLaidOut(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  return matrixOrder(shapeOf(dot.getLhs()).size(),
                     dims.getLhsBatchingDimensions(),
                     dims.getLhsContractingDimensions()) &&
         matrixOrder(shapeOf(dot.getRhs()).size(),
                     dims.getRhsBatchingDimensions(),
                     dims.getRhsContractingDimensions());
}

LibraryCall makeSort(SortOp sort) {
  Value keys = sort.getInputs().front();
  auto sizes = llvm::map_to_vector(sort.getInputs(),
                                   [](Value v) { return sizeOf(dtypeOf(v)); });
  return [sizes, dtype = dtypeOf(keys), count = numElements(keys),
          length = shapeOf(keys).back()](void *const *addresses,
                                         const CallOptions &) {
    Tensor allKeys(dtype, {count}, addresses[0]);
    // The index breaks ties, which makes the sort stable.
    std::vector<std::pair<int64_t, int64_t>> row(length);
    for (int64_t start = 0; start < count; start += length) {
      for (int64_t i = 0; i < length; ++i)
        row[i] = {std::get<int64_t>(allKeys.get(start + i)), start + i};
      llvm::sort(row);
      for (auto [input, size] : llvm::enumerate(sizes)) {
        auto *from = static_cast<std::byte *>(addresses[input]);
        auto *to = static_cast<std::byte *>(addresses[sizes.size() + input]);
        for (int64_t i = 0; i < length; ++i)
          std::copy_n(from + row[i].second * size, size,
                      to + (start + i) * size);
      }
    }
  };
}

} // namespace

std::optional<MatrixOrder> matrixOrder(size_t rank, ArrayRef<int64_t> batch,
                                       ArrayRef<int64_t> summed) {
  Shape all = otherDimensions(rank, {});
  ArrayRef<int64_t> matrix = ArrayRef(all).drop_front(batch.size());
  if (batch != ArrayRef(all).take_front(batch.size()))
    return std::nullopt;
  if (summed == matrix.take_back(summed.size()))
    return MatrixOrder::SummedLast;
  if (summed == matrix.take_front(summed.size()))
    return MatrixOrder::SummedFirst;
  return std::nullopt;
}

bool usesLibrary(Operation *op) {
  if (auto dot = dyn_cast<DotGeneralOp>(op))
    return isLargeProduct(dot) && isLaidOut(dot);
  if (auto convolution = dyn_cast<ConvolutionOp>(op))
    return isLargeConvolution(convolution);
  return isa<SortOp, FftOp>(op);
}

LibraryCall makeLibraryCall(Operation *op) {
  if (auto dot = dyn_cast<DotGeneralOp>(op))
    return makeProduct(dot);
  if (auto convolution = dyn_cast<ConvolutionOp>(op))
    return makeConvolution(convolution);
  if (auto fft = dyn_cast<FftOp>(op))
    return makeFourierTransform(fft);
  return makeSort(cast<SortOp>(op));
}

} // namespace statelift::engine
