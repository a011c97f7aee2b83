#include "Engine/Plan/LibraryCalls.h"

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Rewrite/Attention.h"
#include "Engine/Rewrite/Contract.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Sizes/SizeSpace.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift::engine {
namespace {

using namespace hlo;

constexpr auto encode = SizeSpace::encode;

Shape encodeAll(const Sizes &sizes) { return ArrayRef(encodeSizes(sizes)); }

exec::Offsets encodeAll(Offsets offsets) {
  return {encode(offsets.lhs), encode(offsets.rhs), encode(offsets.out)};
}

exec::Epilogue encodeAll(const Epilogue &epilogue) {
  return {epilogue.steps, encode(epilogue.channels)};
}

/// Whether the nest reads the same elements of its right operand in every call.
bool hasFixedRhs(const Nest &nest) {
  return nest.start.rhs.isFixed() && llvm::all_of(nest.axes, [](Axis axis) {
           return axis.step.rhs.is(0) ||
                  (axis.size.isFixed() && axis.step.rhs.isFixed());
         });
}

exec::Contraction callFor(library::ContractOp op) {
  Contract contract = Contract::of(op);
  exec::Contraction call{
      .dtype = dtypeOf(op.getResult()),
      .rhsDType = dtypeOf(op.getRhs()),
      .widening = static_cast<exec::Widening>(
          llvm::find(kWideningNames, op.getWidening()) - kWideningNames),
      .epilogue = encodeAll(contract.epilogue),
      .shape = encodeAll(sizesOf(op.getResult())),
      .low = encodeAll(contract.low),
      .high = encodeAll(contract.high),
      .keepsPackedRhs = llvm::all_of(contract.nests, hasFixedRhs),
      .hasWeight = isWeight(storageOf(op.getRhs())) ||
                   storageOf(op.getRhs()).getDefiningOp<library::DeriveOp>()};
  for (const Nest &nest : contract.nests) {
    call.nests.push_back({encodeAll(nest.start)});
    for (auto [size, step] : nest.axes)
      call.nests.back().axes.push_back({encode(size), encodeAll(step)});
  }
  return call;
}

exec::LibraryCall callFor(library::ConvolveOp op) {
  Sizes input = sizesOf(op.getInputs().front());
  auto extentAlong = [&](size_t d) {
    return exec::Window::Extent{encode(input[d + 1]), op.getShape()[d + 1],
                                sizesOf(op.getFilter())[d].pin(),
                                op.getStrides()[d], op.getLow()[d]};
  };
  exec::Window window{encode(input[0]), extentAlong(0), extentAlong(1)};
  exec::Epilogue epilogue = encodeAll(Epilogue::of(op));
  if (op.getMethod() == library::kDepthwise)
    return exec::Depthwise{window, epilogue};
  exec::Winograd winograd{window, {}, epilogue};
  for (Value part : op.getInputs())
    winograd.partChannels.push_back(sizesOf(part).back().pin());
  return winograd;
}

exec::Attention callFor(library::AttendOp op) { return parametersOf(op); }

/// Describes a kernel that works along one axis of `array`.
template <typename Call>
Call alongAxis(DType dtype, Value array, size_t axis, auto... flags) {
  Sizes sizes = sizesOf(array);
  return {dtype, encode(sizes.dropBack(sizes.size() - axis).product()),
          encode(sizes[axis]), encode(sizes.dropFront(axis + 1).product()),
          flags...};
}

exec::FourierTransform callFor(FftOp op) {
  return alongAxis<exec::FourierTransform>(dtypeOf(op), op, rankOf(op) - 1,
                                           op.getFftType() == FftType::IFFT,
                                           /*isReal=*/false);
}

exec::FourierTransform callFor(library::FourierOp op) {
  Value signal = op.getInput();
  Value spectrum = op.getOutput();
  if (op.getInverse())
    std::swap(signal, spectrum);
  return alongAxis<exec::FourierTransform>(dtypeOf(spectrum), signal,
                                           op.getAxis(), op.getInverse(),
                                           !isComplex(dtypeOf(signal)));
}

exec::Scan callFor(library::ScanOp op) {
  return alongAxis<exec::Scan>(dtypeOf(op), op, op.getAxis(), op.getProduct());
}

exec::MatrixBatch batchOf(Value matrices) {
  Sizes sizes = sizesOf(matrices);
  return {dtypeOf(matrices), encode(sizes.dropBack(2).product()),
          encode(sizes[sizes.size() - 2]), encode(sizes.back())};
}

exec::Lu callFor(library::LuOp op) { return {batchOf(op.getA())}; }

exec::Cholesky callFor(library::CholeskyOp op) { return {batchOf(op.getA())}; }

exec::TriangularSolve callFor(library::TriangularSolveOp op) {
  return {batchOf(op.getB()), op.getLower(), op.getUnitDiagonal(),
          op.getAdjoint()};
}

exec::Qr callFor(library::QrOp op) {
  return {batchOf(op.getA()), encode(sizesOf(op.getQ()).back())};
}

// Vectors that are not wanted have the shape [0].

exec::Eigh callFor(library::EighOp op) {
  return {batchOf(op.getA()), rankOf(op.getVectors()) > 1};
}

exec::Svd callFor(library::SvdOp op) {
  return {batchOf(op.getA()), encode(maxSize(sizesOf(op.getU()).back(),
                                             sizesOf(op.getV()).back()))};
}

exec::Sort callFor(SortOp op) {
  Value keys = op.getInputs().front();
  Size length = sizesOf(keys).back();
  // A top-k reads only the first elements of each row, through a slice.
  Size needed = 0;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    needed = maxSize(needed, slice ? slice.getLimitIndices().back() : length);
  }
  exec::Sort sort{{}, encode(countOf(keys)), encode(length), encode(needed)};
  for (Value input : op.getInputs())
    sort.elementBytes.push_back(sizeOf(dtypeOf(input)));
  return sort;
}

} // namespace

exec::LibraryCall libraryCallFor(Operation *op) {
  using namespace library;
  return llvm::TypeSwitch<Operation *, exec::LibraryCall>(op)
      .Case<AttendOp, CholeskyOp, ContractOp, ConvolveOp, EighOp, FftOp,
            FourierOp, LuOp, QrOp, ScanOp, SortOp, SvdOp, TriangularSolveOp>(
          [](auto typed) { return callFor(typed); });
}

exec::SaveWindows saveOfWindows(unsigned argument, Operation *write) {
  exec::SaveWindows save{argument};
  Value target = write->getOperand(0);
  Sizes shape = sizesOf(target);
  Sizes window;
  Shape axes;
  if (auto scatter = dyn_cast<ScatterOp>(write)) {
    window = scatter.getWindow();
    axes = scatter.getScatterDimensionNumbers().getScatterDimsToOperandDims();
    save.numWindows =
        encode(sizesOf(scatter.getScatterIndices()).dropBack().product());
    save.indexDType = dtypeOf(scatter.getScatterIndices());
    save.isScatter = true;
  } else {
    window = sizesOf(write->getOperand(1));
    axes = otherDimensions(window.size(), {});
    save.indexDType = dtypeOf(write->getOperand(2));
  }
  Sizes strides = shape.rowMajorStrides();
  for (Size &stride : strides)
    stride *= sizeOf(dtypeOf(target));
  for (int64_t axis : axes)
    save.starts.push_back(
        {encode(shape[axis] - window[axis]), encode(strides[axis])});

  // A run covers the inner axes along which the window is contiguous.
  size_t outer = window.size() - 1;
  while (outer > 0 && window[outer].is(shape[outer]))
    --outer;
  save.runBytes = encode(window[outer] * strides[outer]);
  for (size_t axis = 0; axis < outer; ++axis)
    save.runs.push_back({encode(window[axis]), encode(strides[axis])});
  return save;
}

} // namespace statelift::engine
