#include "Engine/Plan/LibraryCalls.h"

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Rewrite/Contract.h"
#include "IR/Attributes.h"

namespace statelift::engine {
namespace {

using namespace hlo;

exec::Contraction callFor(library::ContractOp op) {
  Contract contract = Contract::of(op);
  return {dtypeOf(op.getResult()),      std::move(contract.nests),
          std::move(contract.epilogue), shapeOf(op.getResult()),
          std::move(contract.low),      std::move(contract.high)};
}

exec::FourierTransform callFor(FftOp fft) {
  return {dtypeOf(fft.getResult()), numElements(fft.getResult()),
          fft.getFftLength()[0], fft.getFftType() == FftType::IFFT};
}

exec::Sort callFor(SortOp op) {
  Value keys = op.getInputs().front();
  exec::Sort sort{.count = numElements(keys), .length = shapeOf(keys).back()};
  for (Value input : op.getInputs())
    sort.elementBytes.push_back(sizeOf(dtypeOf(input)));
  // A top-k reads only the first elements of each row, through a slice.
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    sort.needed =
        std::max(sort.needed,
                 slice ? slice.getLimitIndices().pin().back() : sort.length);
  }
  return sort;
}

} // namespace

exec::LibraryCall libraryCallFor(Operation *op) {
  if (auto contract = dyn_cast<library::ContractOp>(op))
    return callFor(contract);
  if (auto fft = dyn_cast<FftOp>(op))
    return callFor(fft);
  return callFor(cast<SortOp>(op));
}

exec::SaveWindows saveOfWindows(unsigned argument, Operation *write) {
  exec::SaveWindows save{argument};
  Value target = write->getOperand(0);
  Shape window;
  Shape axes;
  if (auto scatter = dyn_cast<ScatterOp>(write)) {
    window = scatter.getWindow().pin();
    axes = scatter.getScatterDimensionNumbers().getScatterDimsToOperandDims();
    save.numWindows =
        numElements(shapeOf(scatter.getScatterIndices()).drop_back());
    save.indexDType = dtypeOf(scatter.getScatterIndices());
    save.isScatter = true;
  } else {
    window = shapeOf(write->getOperand(1));
    axes = otherDimensions(window.size(), {});
    save.indexDType = dtypeOf(write->getOperand(2));
  }
  Shape strides = rowMajorStrides(shapeOf(target));
  for (int64_t &stride : strides)
    stride *= static_cast<int64_t>(sizeOf(dtypeOf(target)));
  for (int64_t axis : axes)
    save.starts.push_back(
        {shapeOf(target)[axis] - window[axis], strides[axis]});

  // A run covers the inner axes along which the window is contiguous.
  size_t outer = window.size() - 1;
  while (outer > 0 && window[outer] == shapeOf(target)[outer])
    --outer;
  save.runBytes = window[outer] * strides[outer];
  for (size_t axis = 0; axis < outer; ++axis)
    save.runs.push_back({window[axis], strides[axis]});
  return save;
}

} // namespace statelift::engine
