// The kernels of each op that is not fused into another.

#include "Engine/Plan/KernelBuilder.h"
#include "IR/Attributes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// From this size on, a pad fills only the border, though that takes more
/// kernels.
constexpr int64_t kMinFramedBytes = 256 << 10;

/// Builds the kernels of an op that is not fused.
class RootBuilder {
public:
  RootBuilder(Operation *root, const Fusion &fusion,
              const DenseMap<Value, Cell> &cells)
      : root(root), fusion(fusion), cells(cells) {}

  void build(ConcatenateOp op) {
    Size start = 0;
    for (Value input : op.getInputs()) {
      copy(input, [&](KernelBuilder &, Index &index) {
        index[op.getDimension()].constant = start;
      });
      start += sizesOf(input)[op.getDimension()];
    }
  }

  void build(PadOp op) {
    auto fill = [&](const Sizes &starts, const Sizes &sizes) {
      emit([&](KernelBuilder &b) {
        Index index = b.loops(sizes);
        for (auto [offset, start] : llvm::zip(index, starts))
          offset.constant = start;
        b.store(index, b.element(op.getPaddingValue(), {}));
      });
    };
    Sizes sizes = sizesOf(op.getResult());
    Sizes starts = Sizes::filled(sizes.size());
    if (typicalBytes(op.getResult()) < kMinFramedBytes ||
        !llvm::all_of(op.getInteriorPadding(), std::logical_not())) {
      fill(starts, sizes);
    } else {
      for (auto [start, size, low, inner, high] :
           llvm::zip(starts, sizes, op.getEdgePaddingLow(),
                     sizesOf(op.getOperand()), op.getEdgePaddingHigh())) {
        size = low;
        fill(starts, sizes);
        start = low + inner, size = high;
        fill(starts, sizes);
        start = low, size = inner;
      }
    }
    copy(op.getOperand(), [&](KernelBuilder &, Index &index) {
      for (auto [offset, low, interior] :
           llvm::zip(index, op.getEdgePaddingLow(), op.getInteriorPadding()))
        offset = affine(offset, interior + 1, low);
    });
  }

  void build(ComplexOp op) {
    for (int64_t part : {0, 1}) {
      emit([&](KernelBuilder &b) {
        Index index = b.loops(sizesOf(op.getResult()));
        b.store(index, b.element(op->getOperand(part), index));
        Offset &offset = b.kernel.stores[0].place.offset;
        offset = affine(offset, 2, part);
      });
    }
  }

  void build(DynamicUpdateSliceOp op) {
    copy(op.getUpdate(), [&](KernelBuilder &b, Index &index) {
      b.addStarts(index, op.getStartIndices(), sizesOf(op.getUpdate()),
                  op.getOperand());
    });
  }

  void build(ScatterOp op) {
    ScatterDimensionsAttr dims = op.getScatterDimensionNumbers();
    Sizes shape = sizesOf(op.getOperand());
    Sizes window = op.getWindow();
    emit([&](KernelBuilder &b) {
      Index index = b.loops(sizesOf(op.getUpdates()));
      b.kernel.kind = Kernel::Kind::Scatter;
      SmallVector<NodeId> starts = b.indexVector(op.getScatterIndices(), index,
                                                 dims.getUpdateWindowDims());
      Index target(shape.size());
      addAt(target, otherDimensions(shape.size(), dims.getInsertedWindowDims()),
            select(index, dims.getUpdateWindowDims()));
      b.addStarts(target, dims.getScatterDimsToOperandDims(), starts, window,
                  op.getOperand());
      for (auto [d, start] :
           llvm::zip(dims.getScatterDimsToOperandDims(), starts))
        b.guardBy(start, shape[d] - window[d]);
      b.store(target, b.element(op.getUpdates(), index));
      b.combineBy(op.getBody().front());
    });
  }

  void build(ReduceOp op) {
    Sizes shape = sizesOf(op.getInputs().front());
    Shape kept = otherDimensions(shape.size(), op.getDimensions());
    Shape summed = otherDimensions(shape.size(), kept);
    reduce(op, [&](KernelBuilder &b, const Index &result) {
      Index index(shape.size());
      addAt(index, kept, result);
      addAt(index, summed, b.summedLoops(shape.pick(summed)));
      return index;
    });
  }

  void build(ReduceWindowOp op) {
    reduce(op, [&](KernelBuilder &b, const Index &result) {
      Index index = b.summedLoops(op.getWindowDimensions());
      for (auto [offset, window, stride] :
           llvm::zip(index, result, op.getWindowStrides()))
        offset.add(window, stride);
      return index;
    });
  }

  void build(DotGeneralOp op) {
    DotDimensionsAttr dims = op.getDotDimensionNumbers();
    emit([&](KernelBuilder &b) {
      Index result = b.loops(sizesOf(op.getResult()));
      Index summed = b.summedLoops(
          sizesOf(op.getLhs()).pick(dims.getLhsContractingDimensions()));
      ArrayRef<Offset> free =
          ArrayRef(result).drop_front(dims.getLhsBatchingDimensions().size());
      auto side = [&](Value operand, ArrayRef<int64_t> batch,
                      ArrayRef<int64_t> contracted) {
        Index index(rankOf(operand));
        Shape own = otherDimensions(index.size(), batch, contracted);
        addAt(index, batch, result);
        addAt(index, contracted, summed);
        addAt(index, own, free);
        free = free.drop_front(own.size());
        return b.element(operand, index);
      };
      NodeId lhs = side(op.getLhs(), dims.getLhsBatchingDimensions(),
                        dims.getLhsContractingDimensions());
      NodeId rhs = side(op.getRhs(), dims.getRhsBatchingDimensions(),
                        dims.getRhsContractingDimensions());
      b.storeProduct(result, lhs, rhs);
    });
  }

  /// The convolution has no padding, since `formContractions` has made that an
  /// op.
  void build(ConvolutionOp op) {
    Sizes filter = sizesOf(op.getRhs());
    size_t rank = filter.size() - 2;
    auto groups = static_cast<int64_t>(op.getFeatureGroupCount());
    emit([&](KernelBuilder &b) {
      Index result = b.loops(sizesOf(op.getResult()).dropBack());
      Index features = b.loops({groups, filter.back() / groups});
      Index tap = b.summedLoops(filter.dropBack());
      Index input = result;
      for (size_t d = 0; d < rank; ++d) {
        input[d + 1] = affine(result[d + 1], op.getWindowStrides()[d], 0);
        input[d + 1].add(tap[d], op.getRhsDilation()[d]);
      }
      input.push_back(
          flatten({features[0], tap[rank]}, {groups, filter[rank]}));
      result.push_back(flatten(features, {groups, filter.back() / groups}));
      tap.push_back(result.back());
      NodeId lhs = b.element(op.getLhs(), input);
      b.storeProduct(result, lhs, b.element(op.getRhs(), tap));
    });
  }

  void buildByElements() {
    emit([&](KernelBuilder &b) {
      Index index = b.loops(sizesOf(root->getResult(0)));
      b.store(index, b.compute(root, index));
    });
  }

  std::vector<Kernel> kernels;

private:
  void emit(function_ref<void(KernelBuilder &)> describe) {
    KernelBuilder builder(root, fusion, cells);
    describe(builder);
    builder.finish(kernels);
  }

  /// Stores each element of `source` at the index that `move` maps its own to.
  void copy(Value source, function_ref<void(KernelBuilder &, Index &)> move) {
    emit([&](KernelBuilder &b) {
      Index index = b.loops(sizesOf(source));
      NodeId value = b.element(source, index);
      move(b, index);
      b.store(index, value);
    });
  }

  template <typename Op>
  void reduce(Op op,
              function_ref<Index(KernelBuilder &, const Index &)> inputIndex) {
    emit([&](KernelBuilder &b) {
      Index result = b.loops(sizesOf(op->getResult(0)));
      Index index = inputIndex(b, result);
      for (auto [input, initial] :
           llvm::zip(op.getInputs(), op.getInitValues())) {
        NodeId value = b.element(input, index);
        b.store(result, value, b.element(initial, {}));
      }
      b.combineBy(op.getBody().front());
    });
  }

  Operation *root;
  const Fusion &fusion;
  const DenseMap<Value, Cell> &cells;
};

} // namespace

std::vector<Kernel> buildKernels(Operation *op, const Fusion &fusion,
                                 const DenseMap<Value, Cell> &cells) {
  RootBuilder builder(op, fusion, cells);
  llvm::TypeSwitch<Operation *>(op)
      .Case<ConcatenateOp, PadOp, ComplexOp, DynamicUpdateSliceOp, ScatterOp,
            ReduceOp, ReduceWindowOp, DotGeneralOp, ConvolutionOp>(
          [&](auto typed) { builder.build(typed); })
      .Default([&](Operation *) { builder.buildByElements(); });
  return std::move(builder.kernels);
}

} // namespace statelift::engine
