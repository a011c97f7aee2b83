#include "Engine/Plan/KernelBuilder.h"

#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Sizes/SizeSpace.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift::engine {
namespace {

using namespace hlo;
using NodeKind = KernelNode::Kind;

/// Returns the node of an elementwise op or a splat constant, without operands.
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

} // namespace

Offset affine(const Offset &x, Size factor, Size constant) {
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

void addAt(Index &index, ArrayRef<int64_t> positions,
           ArrayRef<Offset> offsets) {
  for (auto [position, offset] : llvm::zip(positions, offsets))
    index[position].add(offset, 1);
}

Offset flatten(const Index &index, const Sizes &shape) {
  Offset flat;
  for (auto [offset, stride] : llvm::zip(index, shape.rowMajorStrides()))
    flat.add(offset, stride);
  return flat;
}

Index KernelBuilder::loops(const Sizes &sizes) {
  Index counters(sizes.size());
  for (auto [counter, size] : llvm::zip(counters, sizes)) {
    counter.perLoop.resize(kernel.sizes.size());
    counter.perLoop.push_back(1);
    kernel.sizes.push_back(size);
  }
  return counters;
}

Index KernelBuilder::summedLoops(const Sizes &sizes) {
  kernel.kind = Kernel::Kind::Reduce;
  kernel.numSummed += sizes.size();
  return loops(sizes);
}

NodeId KernelBuilder::element(Value value, const Index &index) {
  std::vector<int64_t> key;
  for (const Offset &offset : index) {
    llvm::append_values(key, SizeSpace::encode(offset.constant),
                        offset.perLoop.size(), offset.perNode.size());
    llvm::append_range(key, llvm::map_range(offset.perLoop, SizeSpace::encode));
    for (auto [node, factor] : offset.perNode)
      llvm::append_values(key, node, SizeSpace::encode(factor));
  }
  auto [entry, isNew] = known.try_emplace({value.getAsOpaquePointer(), key});
  if (isNew)
    entry->second =
        fusion.isFused(value) || isScalarConstant(value)
            ? compute(value.getDefiningOp(), index)
            : load(value, flatten(index, sizesOf(value)), dtypeOf(value));
  return entry->second;
}

NodeId KernelBuilder::compute(Operation *op, const Index &index) {
  DType dtype = dtypeOf(op->getResult(0));
  if (isa<ElementwiseOp>(op)) {
    KernelNode node = nodeOf(op);
    for (Value operand : op->getOperands())
      node.operands.push_back(element(operand, index));
    return add(node);
  }
  if (isa<ConstantOp>(op))
    return add(nodeOf(op));
  auto count = [&](const Offset &offset) {
    NodeId counter = add({NodeKind::Counter, DType::Int64, {0, offset}});
    return add({NodeKind::Apply, dtype, {}, {counter}, Function::Convert});
  };
  if (auto iota = dyn_cast<IotaOp>(op))
    return count(index[iota.getIotaDimension()]);
  if (auto sizes = dyn_cast<SizesOp>(op))
    return count({sizes.getElements().front()});
  Value operand = op->getOperand(0);
  Offset flat = flatten(index, sizesOf(op->getResult(0)));
  if (isa<RealOp, ImagOp>(op))
    return load(operand, affine(flat, 2, isa<ImagOp>(op)), dtype);
  if (isa<ReshapeOp>(op) && !fusion.isFused(storageOf(operand)))
    return load(operand, flat, dtype);
  return element(operand, throughView(op, index));
}

void KernelBuilder::addStarts(Index &index, ArrayRef<int64_t> dims,
                              ArrayRef<NodeId> starts, const Sizes &window,
                              Value whole) {
  for (auto [d, start] : llvm::zip(dims, starts)) {
    Size limit = sizesOf(whole)[d] - window[d];
    if (!limit.is(0))
      index[d].perNode.emplace_back(add({.kind = NodeKind::Clamp,
                                         .dtype = DType::Int64,
                                         .operands = {start},
                                         .number = limit}),
                                    1);
  }
}

void KernelBuilder::addStarts(Index &index, ValueRange starts,
                              const Sizes &window, Value whole) {
  addStarts(index, otherDimensions(index.size(), {}),
            llvm::map_to_vector(
                starts, [&](Value start) { return element(start, {}); }),
            window, whole);
}

SmallVector<NodeId> KernelBuilder::indexVector(Value indices, const Index &at,
                                               ArrayRef<int64_t> windowDims) {
  Index index = select(at, otherDimensions(at.size(), windowDims));
  SmallVector<NodeId> starts;
  for (index.emplace_back(); index.back().constant < sizesOf(indices).back();
       index.back().constant += 1)
    starts.push_back(element(indices, index));
  return starts;
}

void KernelBuilder::guardBy(NodeId start, Size limit) {
  KernelNode node{.kind = NodeKind::IsWithin,
                  .dtype = DType::Bool,
                  .operands = {start},
                  .number = limit};
  if (kernel.guard)
    node.operands.push_back(*kernel.guard);
  kernel.guard = add(node);
}

void KernelBuilder::store(const Index &index, NodeId value, NodeId initial) {
  unsigned result = kernel.stores.size();
  kernel.stores.push_back(
      {{result, flatten(index, sizesOf(root->getResult(result)))},
       value,
       initial});
}

void KernelBuilder::storeProduct(const Index &index, NodeId a, NodeId b) {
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

void KernelBuilder::combineBy(Block &body) {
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

void KernelBuilder::finish(std::vector<Kernel> &kernels) {
  if (typicalCount(kernel.sizes.dropBack(kernel.numSummed)) == 0)
    return;
  kernel.simplify();
  kernels.push_back(std::move(kernel));
}

bool KernelBuilder::isScalarConstant(Value value) {
  return (constantOf(value) || value.getDefiningOp<SizesOp>()) &&
         typicalCount(value) == 1 && !isComplex(dtypeOf(value));
}

NodeId KernelBuilder::add(KernelNode node) {
  kernel.nodes.push_back(std::move(node));
  return kernel.nodes.size() - 1;
}

NodeId KernelBuilder::load(Value value, const Offset &offset, DType dtype) {
  value = storageOf(value);
  // An empty tensor is read only by loops of no iterations.
  if (typicalCount(value) == 0)
    return add({NodeKind::Constant, dtype});
  Cell cell = cells.at(value);
  auto buffer = static_cast<unsigned>(llvm::find(kernel.buffers, cell) -
                                      kernel.buffers.begin());
  if (buffer == kernel.buffers.size())
    kernel.buffers.push_back(cell);
  return add({NodeKind::Load, dtype, {buffer, offset}});
}

Index KernelBuilder::throughView(Operation *view, const Index &index) {
  Value operand = view->getOperand(0);
  Sizes shape = sizesOf(operand);
  Index source(shape.size());
  llvm::TypeSwitch<Operation *>(view)
      .Case([&](BroadcastOp op) {
        Sizes result = sizesOf(op);
        for (auto [from, to] : llvm::enumerate(op.getBroadcastDimensions()))
          if (shape[from].is(result[to]) ? !result[to].is(1) : shape[from] != 1)
            source[from] = index[to];
      })
      .Case([&](ReshapeOp op) {
        Shape sources = *splitDimensions(op);
        for (auto [d, offset, size] :
             llvm::zip(sources, index, sizesOf(op.getResult()))) {
          if (d >= 0) {
            source[d] = affine(source[d], size, 0);
            source[d].add(offset, 1);
          }
        }
      })
      .Case([&](TransposeOp op) { addAt(source, op.getPermutation(), index); })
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

} // namespace statelift::engine
