#include "Evaluator/Evaluator.h"

#include "Base/Fail.h"
#include "Base/FloatMode.h"
#include "Dialect/Library/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "IR/Attributes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift {
namespace {

using namespace hlo;
using Index = Shape;

/// A backward slice is evaluated at compile time and may hold an endless loop,
/// so its work is limited.
constexpr int64_t kMaxSliceSteps = 2'000'000;

/// Returns the cost of `op`: one step, plus one for every few elements that it
/// computes.
int64_t stepsOf(Operation *op) {
  constexpr int64_t kElementsPerStep = 16;
  if (!isa<ShapedOp>(op))
    return 1;
  double elements = numElements(op->getResult(0));
  if (auto dot = dyn_cast<DotGeneralOp>(op))
    elements *= numElements(
        pick(shapeOf(dot.getLhs()),
             dot.getDotDimensionNumbers().getLhsContractingDimensions()));
  return 1 + std::min<double>(elements / kElementsPerStep, kMaxSliceSteps);
}

void forEachIndex(ArrayRef<int64_t> shape,
                  function_ref<void(const Index &)> visit) {
  Index index(shape.size());
  for (int64_t left = numElements(shape); left > 0; --left) {
    visit(index);
    for (size_t d = shape.size(); d-- > 0;) {
      if (++index[d] < shape[d])
        break;
      index[d] = 0;
    }
  }
}

int64_t offsetOf(const Tensor &tensor, ArrayRef<int64_t> index) {
  int64_t offset = 0;
  for (auto [i, size] : llvm::zip(index, tensor.shape()))
    offset = offset * size + i;
  return offset;
}

/// Returns the element at `index`, as a scalar tensor that shares the memory of
/// `tensor`.
Tensor elementAt(const Tensor &tensor, ArrayRef<int64_t> index) {
  return {tensor.dtype(),
          {},
          tensor.data() + offsetOf(tensor, index) * sizeOf(tensor.dtype())};
}

void assign(const Tensor &to, const Tensor &from) {
  std::copy_n(from.data(), from.byteSize(), to.data());
}

/// Writes `values` to the `positions` of `index`.
void place(Index &index, ArrayRef<int64_t> positions,
           ArrayRef<int64_t> values) {
  for (auto [position, value] : llvm::zip(positions, values))
    index[position] = value;
}

Index operator+(Index a, const Index &b) {
  for (auto [sum, term] : llvm::zip(a, b))
    sum += term;
  return a;
}

int64_t toInteger(const Tensor &scalar) {
  Scalar value = scalar.get(0);
  if (auto *large = std::get_if<uint64_t>(&value))
    return static_cast<int64_t>(std::min<uint64_t>(*large, INT64_MAX));
  return std::get<int64_t>(value);
}

/// Returns the start nearest to `start` from which `window` lies within
/// `shape`.
Index clamped(Index start, ArrayRef<int64_t> window, ArrayRef<int64_t> shape) {
  for (auto [i, width, size] : llvm::zip(start, window, shape))
    i = std::clamp<int64_t>(i, 0, size - width);
  return start;
}

/// Locates one element of a gather's result or of a scatter's updates. Returns
/// the start of its window in the operand, and its index within the window.
std::pair<Index, Index> locate(const Index &at, const Tensor &indices,
                               size_t rank, ArrayRef<int64_t> windowDims,
                               ArrayRef<int64_t> dropped,
                               ArrayRef<int64_t> indexedDims) {
  Index start(rank);
  Index vector = pick(at, otherDimensions(at.size(), windowDims));
  vector.push_back(0);
  for (int64_t d : indexedDims) {
    start[d] = toInteger(elementAt(indices, vector));
    ++vector.back();
  }
  Index within(rank);
  place(within, otherDimensions(rank, dropped), pick(at, windowDims));
  return {start, within};
}

class Evaluator {
public:
  /// If `slice` is given, only its ops are evaluated, and other values get no
  /// tensor.
  explicit Evaluator(const BackwardSlice *slice = nullptr,
                     SizesAre openSizes = SizesAre::Pinned)
      : slice(slice), openSizes(openSizes) {}

  Tensor valueOf(Value value) const { return values.lookup(value); }
  void bind(Value value, const Tensor &tensor) { values[value] = tensor; }

  Tensors run(Region &region, ArrayRef<Tensor> arguments) {
    for (auto [argument, tensor] : llvm::zip(region.getArguments(), arguments))
      values[argument] = tensor;
    bool isCombiner = isa<ShapedOp>(region.getParentOp());
    for (Operation &op : region.front().without_terminator())
      if (!slice || isCombiner || slice->ops.contains(&op))
        step(&op);
    return operandsOf(&region.front().back());
  }

  void step(Operation *op) {
    steps += slice ? stepsOf(op) : 0;
    require(steps <= kMaxSliceSteps, ErrorKind::Unsupported,
            "a size that it needs takes too long to work out when compiling; "
            "pass that size as an input");
    for (auto [result, tensor] :
         llvm::zip(op->getResults(), run(op, operandsOf(op))))
      values[result] = tensor;
  }

  Tensors run(Operation *op, ArrayRef<Tensor> in) {
    if (isa<IfOp>(op))
      return run(op->getRegion(toInteger(in[0]) ? 0 : 1), {});
    if (isa<CaseOp>(op))
      return run(op->getRegion(std::min<uint64_t>(toInteger(in[0]),
                                                  op->getNumRegions() - 1)),
                 {});
    if (auto loop = dyn_cast<WhileOp>(op)) {
      Tensors carried(in);
      while (toInteger(run(loop.getCond(), carried)[0]))
        carried = run(loop.getBody(), carried);
      return carried;
    }
    if (auto constant = dyn_cast<ConstantOp>(op))
      return {toTensor(cast<DenseElementsAttr>(constant.getValue()))};
    if (auto check = dyn_cast<CheckOp>(op)) {
      if (!toInteger(in[0]))
        fail(ErrorKind::FailedCheck,
             checkFailure(check.getMessage(), in.drop_front()));
      return {};
    }

    Tensors out;
    for (Value result : op->getResults())
      out.emplace_back(dtypeOf(result), shapeOf(result).vec());
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](SizesOp sizes) {
          for (auto [index, size] : llvm::enumerate(sizes.getElements()))
            out[0].set(static_cast<int64_t>(index),
                       openSizes == SizesAre::Pinned ? size.pin()
                                                     : size.sample());
        })
        .Case<ReshapeOp, BitcastOp>([&](auto) { assign(out[0], in[0]); })
        .Case<ElementwiseOp, IotaOp, BroadcastOp, TransposeOp, ReverseOp,
              SliceOp, DynamicSliceOp, DynamicUpdateSliceOp, ConcatenateOp,
              PadOp, GatherOp, ScatterOp, DotGeneralOp>(
            [&](auto typed) { compute(typed, in, out[0]); })
        .Case([&](ReduceOp reduce) { compute(reduce, in, out); })
        .Default([&](auto) {
          fail(ErrorKind::Unsupported, op->getName(), " cannot be evaluated");
        });
    return out;
  }

private:
  Tensors operandsOf(Operation *op) const {
    return llvm::map_to_vector<2>(op->getOperands(),
                                  [&](Value value) { return valueOf(value); });
  }

  /// Fills `out` with the elements of `in` at `source(index)`.
  static void take(Tensor &out, const Tensor &in,
                   function_ref<Index(Index)> source) {
    forEachIndex(out.shape(), [&](const Index &i) {
      assign(elementAt(out, i), elementAt(in, source(i)));
    });
  }

  /// Writes the elements of `in` to `out` at `target(index)`.
  static void put(Tensor &out, const Tensor &in,
                  function_ref<Index(Index)> target) {
    forEachIndex(in.shape(), [&](const Index &i) {
      assign(elementAt(out, target(i)), elementAt(in, i));
    });
  }

  static Index startsOf(ArrayRef<Tensor> scalars) {
    Index starts;
    llvm::transform(scalars, std::back_inserter(starts), toInteger);
    return starts;
  }

  static void compute(ElementwiseOp op, ArrayRef<Tensor> in, Tensor &out) {
    SmallVector<Scalar, 3> operands(in.size());
    for (int64_t i = 0; i < out.size(); ++i) {
      for (auto [operand, tensor] : llvm::zip(operands, in))
        operand = tensor.get(i);
      out.set(i, evaluateElement(op, operands));
    }
  }

  static void compute(IotaOp op, ArrayRef<Tensor>, Tensor &out) {
    forEachIndex(out.shape(), [&](const Index &i) {
      out.set(offsetOf(out, i), i[op.getIotaDimension()]);
    });
  }

  static void compute(BroadcastOp op, ArrayRef<Tensor> in, Tensor &out) {
    take(out, in[0], [&](const Index &i) {
      Index source = pick(i, op.getBroadcastDimensions());
      for (auto [at, size] : llvm::zip(source, in[0].shape()))
        at = size == 1 ? 0 : at;
      return source;
    });
  }

  static void compute(TransposeOp op, ArrayRef<Tensor> in, Tensor &out) {
    put(out, in[0],
        [&](const Index &i) { return pick(i, op.getPermutation()); });
  }

  static void compute(ReverseOp op, ArrayRef<Tensor> in, Tensor &out) {
    take(out, in[0], [&](Index i) {
      for (int64_t d : op.getDimensions())
        i[d] = out.shape()[d] - 1 - i[d];
      return i;
    });
  }

  static void compute(SliceOp op, ArrayRef<Tensor> in, Tensor &out) {
    take(out, in[0], [&](Index i) {
      for (auto [at, start, stride] :
           llvm::zip(i, op.getStartIndices().pin(), op.getStrides()))
        at = start + at * stride;
      return i;
    });
  }

  static void compute(DynamicSliceOp, ArrayRef<Tensor> in, Tensor &out) {
    Index start =
        clamped(startsOf(in.drop_front()), out.shape(), in[0].shape());
    take(out, in[0], [&](const Index &i) { return start + i; });
  }

  static void compute(DynamicUpdateSliceOp, ArrayRef<Tensor> in, Tensor &out) {
    Index start =
        clamped(startsOf(in.drop_front(2)), in[1].shape(), out.shape());
    assign(out, in[0]);
    put(out, in[1], [&](const Index &i) { return start + i; });
  }

  static void compute(ConcatenateOp op, ArrayRef<Tensor> in, Tensor &out) {
    Index start(out.shape().size());
    for (const Tensor &part : in) {
      put(out, part, [&](const Index &i) { return start + i; });
      start[op.getDimension()] += part.shape()[op.getDimension()];
    }
  }

  static void compute(PadOp op, ArrayRef<Tensor> in, Tensor &out) {
    take(out, in[1], [](const Index &) { return Index(); });
    put(out, in[0], [&](Index i) {
      for (auto [at, low, interior] :
           llvm::zip(i, op.getEdgePaddingLow().pin(), op.getInteriorPadding()))
        at = low + at * (interior + 1);
      return i;
    });
  }

  static void compute(GatherOp op, ArrayRef<Tensor> in, Tensor &out) {
    GatherDimensionsAttr dims = op.getDimensionNumbers();
    take(out, in[0], [&](const Index &i) {
      auto [start, within] =
          locate(i, in[1], in[0].shape().size(), dims.getOffsetDims(),
                 dims.getCollapsedSliceDims(), dims.getStartIndexMap());
      return clamped(start, op.getSliceSizes().pin(), in[0].shape()) + within;
    });
  }

  void compute(ScatterOp op, ArrayRef<Tensor> in, Tensor &out) {
    ScatterDimensionsAttr dims = op.getScatterDimensionNumbers();
    Shape window = op.getWindow().pin();
    assign(out, in[0]);
    forEachIndex(in[2].shape(), [&](const Index &i) {
      auto [start, within] = locate(
          i, in[1], window.size(), dims.getUpdateWindowDims(),
          dims.getInsertedWindowDims(), dims.getScatterDimsToOperandDims());
      if (start != clamped(start, window, out.shape()))
        return;
      Tensor target = elementAt(out, start + within);
      assign(target,
             run(op.getBody(), {target, elementAt(in[2], i)})[0].clone());
    });
  }

  void compute(ReduceOp op, ArrayRef<Tensor> in, Tensors &out) {
    ArrayRef<Tensor> inputs = in.take_front(out.size());
    for (auto [result, init] : llvm::zip(out, in.drop_front(out.size())))
      take(result, init, [](const Index &) { return Index(); });
    Shape kept = otherDimensions(in[0].shape().size(), op.getDimensions());
    forEachIndex(in[0].shape(), [&](const Index &i) {
      Tensors arguments;
      for (const Tensor &result : out)
        arguments.push_back(elementAt(result, pick(i, kept)).clone());
      for (const Tensor &input : inputs)
        arguments.push_back(elementAt(input, i));
      for (auto [result, next] : llvm::zip(out, run(op.getBody(), arguments)))
        assign(elementAt(result, pick(i, kept)), next);
    });
  }

  static void compute(DotGeneralOp op, ArrayRef<Tensor> in, Tensor &out) {
    DotDimensionsAttr dims = op.getDotDimensionNumbers();
    // Returns a function that reads one operand's element, given the result's
    // index and the contracted index.
    auto indexer = [](const Tensor &side, ArrayRef<int64_t> batch,
                      ArrayRef<int64_t> contracted, size_t firstFree) {
      size_t rank = side.shape().size();
      return [=, &side, free = otherDimensions(rank, batch, contracted)](
                 ArrayRef<int64_t> i, ArrayRef<int64_t> k) {
        Index index(rank);
        place(index, batch, i);
        place(index, free, i.drop_front(firstFree));
        place(index, contracted, k);
        return flushDenormal(side.get(offsetOf(side, index)), side.dtype());
      };
    };
    ArrayRef<int64_t> contracted = dims.getLhsContractingDimensions();
    auto lhs = indexer(in[0], dims.getLhsBatchingDimensions(), contracted,
                       dims.getLhsBatchingDimensions().size());
    auto rhs = indexer(in[1], dims.getRhsBatchingDimensions(),
                       dims.getRhsContractingDimensions(),
                       in[0].shape().size() - contracted.size());
    auto wrapped = [](Scalar value) {
      auto *number = std::get_if<int64_t>(&value);
      return number ? static_cast<uint64_t>(*number)
                    : std::get<uint64_t>(value);
    };
    forEachIndex(out.shape(), [&](const Index &i) {
      double real = 0;
      uint64_t whole = 0;
      forEachIndex(pick(in[0].shape(), contracted), [&](const Index &k) {
        if (isFloat(out.dtype()))
          real += std::get<double>(lhs(i, k)) * std::get<double>(rhs(i, k));
        else
          whole += wrapped(lhs(i, k)) * wrapped(rhs(i, k));
      });
      out.set(offsetOf(out, i), isFloat(out.dtype())
                                    ? flushDenormal(real, out.dtype())
                                    : Scalar(whole));
    });
  }

  /// Denormals are enabled, since elements pass through doubles even where an
  /// op only moves them. Arithmetic flushes its own inputs and results.
  ScopedFloatMode mode{FloatMode::standard()};
  const BackwardSlice *slice;
  SizesAre openSizes;
  int64_t steps = 0;
  DenseMap<Value, Tensor> values;
};

} // namespace

bool canEvaluate(Operation *op) {
  return !isa<RealOp, ImagOp, ComplexOp, ReduceWindowOp, SortOp, FftOp,
              ConvolutionOp>(op) &&
         !isa_and_present<library::LibraryDialect>(op->getDialect());
}

Tensors evaluate(Operation *op, ArrayRef<Tensor> operands) {
  return Evaluator().run(op, operands);
}

Tensors evaluate(Region &region, ArrayRef<Tensor> arguments) {
  return Evaluator().run(region, arguments);
}

Tensor evaluateSlice(Value value, const BackwardSlice &slice,
                     ArrayRef<Tensor> inputs, SizesAre openSizes) {
  Evaluator evaluator(&slice, openSizes);
  for (auto [input, tensor] : llvm::zip_equal(slice.inputs, inputs))
    evaluator.bind(input, tensor);
  for (Operation *op : slice.outerOps)
    evaluator.step(op);
  return evaluator.valueOf(value);
}

} // namespace statelift
