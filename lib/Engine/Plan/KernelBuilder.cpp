// Builds kernels. An element is asked for by an offset for each dimension; a
// view changes those and passes the question on, and a value with a buffer
// answers with a load.

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Plan/Kernel.h"
#include "Support/Attributes.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace statelift::engine {
namespace {

using namespace hlo;
using Index = std::vector<Offset>;
using NodeKind = KernelNode::Kind;

/// From this size on, padding writes only the frame, though by more kernels.
constexpr int64_t kMinFramedBytes = 256 << 10;

Offset affine(const Offset &x, int64_t factor, int64_t constant) {
  Offset result{constant};
  result.add(x, factor);
  return result;
}

Index select(const Index &index, ArrayRef<int64_t> positions) {
  Index picked;
  for (int64_t position : positions)
    picked.push_back(index[position]);
  return picked;
}

/// Adds `offsets` to the `positions` of `index`.
void addAt(Index &index, ArrayRef<int64_t> positions,
           ArrayRef<Offset> offsets) {
  for (auto [position, offset] : llvm::zip(positions, offsets))
    index[position].add(offset, 1);
}

Offset flatten(const Index &index, ArrayRef<int64_t> shape) {
  Offset flat;
  for (auto [offset, stride] : llvm::zip(index, rowMajorStrides(shape)))
    flat.add(offset, stride);
  return flat;
}

/// The node of an elementwise op or a splat constant, less its operands.
KernelNode nodeOf(Operation *op) {
  KernelNode node{NodeKind::Apply, dtypeOf(op->getResult(0))};
  if (auto compare = dyn_cast<CompareOp>(op))
    node.direction = compare.getComparisonDirection();
  if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
    node.function = elementwise.getFunction();
    return node;
  }
  DenseElementsAttr splat = constantOf(op->getResult(0));
  APInt bits = isFloat(node.dtype)
                   ? splat.getSplatValue<APFloat>().bitcastToAPInt()
                   : splat.getSplatValue<APInt>();
  node.kind = NodeKind::Constant;
  node.number = static_cast<int64_t>(bits.getZExtValue());
  return node;
}

/// Builds one kernel for `root`.
class KernelBuilder {
public:
  KernelBuilder(Operation *root, const Fusion &fusion,
                const DenseMap<Value, Cell> &cells)
      : root(root), fusion(fusion), cells(cells) {
    for (Value result : root->getResults())
      kernel.buffers.push_back(cells.at(result));
  }

  /// Adds a loop for each size, and gives their counters.
  Index loops(ArrayRef<int64_t> sizes) {
    Index counters(sizes.size());
    for (auto [counter, size] : llvm::zip(counters, sizes)) {
      counter.perLoop.resize(kernel.sizes.size());
      counter.perLoop.push_back(1);
      kernel.sizes.push_back(size);
    }
    return counters;
  }

  Index summedLoops(ArrayRef<int64_t> sizes) {
    kernel.kind = Kernel::Kind::Reduce;
    kernel.numSummed += sizes.size();
    return loops(sizes);
  }

  NodeId element(Value value, const Index &index) {
    std::vector<int64_t> key;
    for (const Offset &offset : index) {
      llvm::append_values(key, offset.constant, offset.perLoop.size(),
                          offset.perNode.size());
      llvm::append_range(key, offset.perLoop);
      for (auto [node, factor] : offset.perNode)
        llvm::append_values(key, node, factor);
    }
    auto [entry, isNew] = known.try_emplace({value.getAsOpaquePointer(), key});
    if (isNew)
      entry->second =
          fusion.isFused(value) || isScalarConstant(value)
              ? compute(value.getDefiningOp(), index)
              : load(value, flatten(index, shapeOf(value)), dtypeOf(value));
    return entry->second;
  }

  NodeId compute(Operation *op, const Index &index) {
    DType dtype = dtypeOf(op->getResult(0));
    if (isa<ElementwiseOp>(op)) {
      KernelNode node = nodeOf(op);
      for (Value operand : op->getOperands())
        node.operands.push_back(element(operand, index));
      return add(node);
    }
    if (isa<ConstantOp>(op))
      return add(nodeOf(op));
    if (auto iota = dyn_cast<IotaOp>(op)) {
      NodeId counter = add({NodeKind::Counter,
                            DType::Int64,
                            {0, index[iota.getIotaDimension()]}});
      return add({NodeKind::Apply, dtype, {}, {counter}, Function::Convert});
    }
    Value operand = op->getOperand(0);
    Offset flat = flatten(index, shapeOf(op->getResult(0)));
    if (isa<RealOp, ImagOp>(op))
      return load(operand, affine(flat, 2, isa<ImagOp>(op)), dtype);
    if (isa<ReshapeOp>(op) && !fusion.isFused(storageOf(operand)))
      return load(operand, flat, dtype);
    return element(operand, throughView(op, index));
  }

  /// Shifts `index` by starts that are clamped to keep a window inside `whole`.
  void addStarts(Index &index, ArrayRef<int64_t> dims, ArrayRef<NodeId> starts,
                 ArrayRef<int64_t> window, Value whole) {
    for (auto [d, start] : llvm::zip(dims, starts)) {
      int64_t limit = shapeOf(whole)[d] - window[d];
      if (limit != 0)
        index[d].perNode.emplace_back(add({.kind = NodeKind::Clamp,
                                           .dtype = DType::Int64,
                                           .operands = {start},
                                           .number = limit}),
                                      1);
    }
  }

  void addStarts(Index &index, ValueRange starts, ArrayRef<int64_t> window,
                 Value whole) {
    addStarts(index, otherDimensions(index.size(), {}),
              llvm::map_to_vector(
                  starts, [&](Value start) { return element(start, {}); }),
              window, whole);
  }

  /// The index vector of one element of a gather's result or a scatter's
  /// updates.
  SmallVector<NodeId> indexVector(Value indices, const Index &at,
                                  ArrayRef<int64_t> windowDims) {
    Index index = select(at, otherDimensions(at.size(), windowDims));
    SmallVector<NodeId> starts;
    for (index.emplace_back(); index.back().constant < shapeOf(indices).back();
         ++index.back().constant)
      starts.push_back(element(indices, index));
    return starts;
  }

  void guardBy(NodeId start, int64_t limit) {
    KernelNode node{.kind = NodeKind::IsWithin,
                    .dtype = DType::Bool,
                    .operands = {start},
                    .number = limit};
    if (kernel.guard)
      node.operands.push_back(*kernel.guard);
    kernel.guard = add(node);
  }

  void store(const Index &index, NodeId value, NodeId initial = 0) {
    unsigned result = kernel.stores.size();
    kernel.stores.push_back(
        {{result, flatten(index, shapeOf(root->getResult(result)))},
         value,
         initial});
  }

  void storeProduct(const Index &index, NodeId a, NodeId b) {
    DType dtype = dtypeOf(root->getResult(0));
    store(index, add({NodeKind::Apply, dtype, {}, {a, b}, Function::Multiply}),
          add({NodeKind::Constant, dtype}));
    DType sum = isHalf(dtype) ? DType::Float32 : dtype;
    kernel.kind = Kernel::Kind::Product;
    kernel.combiner = {{NodeKind::Partial, sum},
                       {NodeKind::Term, sum},
                       {NodeKind::Apply, sum, {}, {0, 1}, Function::Add}};
    kernel.stores[0].combined = 2;
  }

  /// Has the stores combine their values by `body`.
  void combineBy(Block &body) {
    DenseMap<Value, NodeId> ids;
    auto define = [&](Value value, KernelNode node) {
      ids[value] = kernel.combiner.size();
      kernel.combiner.push_back(std::move(node));
    };
    int64_t count = std::ssize(kernel.stores);
    for (BlockArgument argument : body.getArguments()) {
      int64_t index = argument.getArgNumber();
      define(argument,
             {.kind = index < count ? NodeKind::Partial : NodeKind::Term,
              .dtype = dtypeOf(argument),
              .number = index % count});
    }
    for (Operation &op : body.without_terminator()) {
      KernelNode node = nodeOf(&op);
      for (Value operand : op.getOperands())
        node.operands.push_back(ids.at(operand));
      define(op.getResult(0), node);
    }
    for (auto [store, result] :
         llvm::zip(kernel.stores, body.back().getOperands()))
      store.combined = ids.at(result);
  }

  /// Adds the kernel to `kernels`, unless it has nothing to store.
  void finish(std::vector<Kernel> &kernels) {
    if (llvm::is_contained(ArrayRef(kernel.sizes).drop_back(kernel.numSummed),
                           0))
      return;
    kernel.simplify();
    kernels.push_back(std::move(kernel));
  }

  Kernel kernel;

private:
  static bool isScalarConstant(Value value) {
    return constantOf(value) && numElements(value) == 1 &&
           !isComplex(dtypeOf(value));
  }

  NodeId add(KernelNode node) {
    kernel.nodes.push_back(std::move(node));
    return kernel.nodes.size() - 1;
  }

  NodeId load(Value value, const Offset &offset, DType dtype) {
    value = storageOf(value);
    // An empty tensor is read only by loops of no trips.
    if (numElements(value) == 0)
      return add({NodeKind::Constant, dtype});
    Cell cell = cells.at(value);
    auto buffer = static_cast<unsigned>(llvm::find(kernel.buffers, cell) -
                                        kernel.buffers.begin());
    if (buffer == kernel.buffers.size())
      kernel.buffers.push_back(cell);
    return add({NodeKind::Load, dtype, {buffer, offset}});
  }

  /// The index into a view's operand.
  Index throughView(Operation *view, const Index &index) {
    Value operand = view->getOperand(0);
    ArrayRef<int64_t> shape = shapeOf(operand);
    Index source(shape.size());
    llvm::TypeSwitch<Operation *>(view)
        .Case([&](BroadcastOp op) {
          for (auto [from, to] : llvm::enumerate(op.getBroadcastDimensions()))
            if (shape[from] != 1)
              source[from] = index[to];
        })
        .Case([&](ReshapeOp op) {
          Shape sources = *splitDimensions(op);
          for (auto [d, offset, size] :
               llvm::zip(sources, index, shapeOf(op.getResult()))) {
            if (d >= 0) {
              source[d] = affine(source[d], size, 0);
              source[d].add(offset, 1);
            }
          }
        })
        .Case(
            [&](TransposeOp op) { addAt(source, op.getPermutation(), index); })
        .Case([&](ReverseOp op) {
          source = index;
          for (int64_t d : op.getDimensions())
            source[d] = affine(index[d], -1, shape[d] - 1);
        })
        .Case([&](SliceOp op) {
          for (size_t d = 0; d < index.size(); ++d)
            source[d] =
                affine(index[d], op.getStrides()[d], op.getStartIndices()[d]);
        })
        .Case([&](DynamicSliceOp op) {
          source = index;
          addStarts(source, op.getStartIndices(), op.getSliceSizes(), operand);
        })
        .Case([&](GatherOp op) {
          GatherDimensionsAttr dims = op.getDimensionNumbers();
          addAt(source,
                otherDimensions(shape.size(), dims.getCollapsedSliceDims()),
                select(index, dims.getOffsetDims()));
          addStarts(
              source, dims.getStartIndexMap(),
              indexVector(op.getStartIndices(), index, dims.getOffsetDims()),
              op.getSliceSizes(), operand);
        });
    return source;
  }

  Operation *root;
  const Fusion &fusion;
  const DenseMap<Value, Cell> &cells;
  std::map<std::pair<const void *, std::vector<int64_t>>, NodeId> known;
};

/// Builds the kernels of the ops that cannot be asked for one element.
class RootBuilder {
public:
  RootBuilder(Operation *root, const Fusion &fusion,
              const DenseMap<Value, Cell> &cells)
      : root(root), fusion(fusion), cells(cells) {}

  void build(ConcatenateOp op) {
    int64_t start = 0;
    for (Value input : op.getInputs()) {
      copy(input, [&](KernelBuilder &, Index &index) {
        index[op.getDimension()].constant = start;
      });
      start += shapeOf(input)[op.getDimension()];
    }
  }

  void build(PadOp op) {
    auto fill = [&](ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes) {
      emit([&](KernelBuilder &b) {
        Index index = b.loops(sizes);
        for (auto [offset, start] : llvm::zip(index, starts))
          offset.constant = start;
        b.store(index, b.element(op.getPaddingValue(), {}));
      });
    };
    Shape sizes = shapeOf(op.getResult());
    Shape starts(sizes.size());
    if (byteSizeOf(op.getResult()) < kMinFramedBytes ||
        !llvm::all_of(op.getInteriorPadding(), std::logical_not())) {
      fill(starts, sizes);
    } else {
      for (auto [start, size, low, inner, high] :
           llvm::zip(starts, sizes, op.getEdgePaddingLow(),
                     shapeOf(op.getOperand()), op.getEdgePaddingHigh())) {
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
        Index index = b.loops(shapeOf(op.getResult()));
        b.store(index, b.element(op->getOperand(part), index));
        Offset &offset = b.kernel.stores[0].place.offset;
        offset = affine(offset, 2, part);
      });
    }
  }

  void build(DynamicUpdateSliceOp op) {
    copy(op.getUpdate(), [&](KernelBuilder &b, Index &index) {
      b.addStarts(index, op.getStartIndices(), shapeOf(op.getUpdate()),
                  op.getOperand());
    });
  }

  void build(ScatterOp op) {
    ScatterDimensionsAttr dims = op.getScatterDimensionNumbers();
    ArrayRef<int64_t> shape = shapeOf(op.getOperand());
    Shape window = op.getWindow();
    emit([&](KernelBuilder &b) {
      Index index = b.loops(shapeOf(op.getUpdates()));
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
    ArrayRef<int64_t> shape = shapeOf(op.getInputs().front());
    Shape kept = otherDimensions(shape.size(), op.getDimensions());
    Shape summed = otherDimensions(shape.size(), kept);
    reduce(op, [&](KernelBuilder &b, const Index &result) {
      Index index(shape.size());
      addAt(index, kept, result);
      addAt(index, summed, b.summedLoops(pick(shape, summed)));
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
      Index result = b.loops(shapeOf(op.getResult()));
      Index summed = b.summedLoops(
          pick(shapeOf(op.getLhs()), dims.getLhsContractingDimensions()));
      ArrayRef<Offset> free =
          ArrayRef(result).drop_front(dims.getLhsBatchingDimensions().size());
      auto side = [&](Value operand, ArrayRef<int64_t> batch,
                      ArrayRef<int64_t> contracted) {
        Index index(shapeOf(operand).size());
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

  /// Its padding has been made explicit.
  void build(ConvolutionOp op) {
    ArrayRef<int64_t> filter = shapeOf(op.getRhs());
    size_t rank = filter.size() - 2;
    auto groups = static_cast<int64_t>(op.getFeatureGroupCount());
    emit([&](KernelBuilder &b) {
      Index result = b.loops(shapeOf(op.getResult()).drop_back());
      Index features = b.loops({groups, filter.back() / groups});
      Index tap = b.summedLoops(filter.drop_back());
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
      Index index = b.loops(shapeOf(root->getResult(0)));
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

  /// Stores each element of `source` at its index, as `move` changes that.
  void copy(Value source, function_ref<void(KernelBuilder &, Index &)> move) {
    emit([&](KernelBuilder &b) {
      Index index = b.loops(shapeOf(source));
      NodeId value = b.element(source, index);
      move(b, index);
      b.store(index, value);
    });
  }

  template <typename Op>
  void reduce(Op op,
              function_ref<Index(KernelBuilder &, const Index &)> inputIndex) {
    emit([&](KernelBuilder &b) {
      Index result = b.loops(shapeOf(op->getResult(0)));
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
