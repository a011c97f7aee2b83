// Each node is emitted in the outermost loop in which it has a value. It is a
// vector only if it varies with the vector loop, and has a value for each row
// only if it varies with the tile loop. What a stage of a loop leaves over goes
// to a narrower one, which may be masked.

#include "Engine/Codegen/KernelEmitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::engine {
namespace {

using NodeKind = KernelNode::Kind;
using Values = SmallVector<Value>;

class KernelEmitter {
public:
  KernelEmitter(LaneBuilder &b, const Kernel &kernel, const LoopOrder &order,
                const KernelInputs &inputs, bool unroll)
      : b(b), kernel(kernel), order(order), inputs(inputs), unroll(unroll),
        counters(kernel.sizes.size()), values(kernel.nodes.size()) {}

  void run() {
    emitNodes(0, 0);
    emitParallel(0, 0);
  }

private:
  using Body = function_ref<Values(Value counter, const Values &carried)>;

  /// Returns a number, which may be passed at run time. `field` must refer into
  /// the kernel or the order, since its address is what identifies it.
  Value number(const Size &field) {
    Value given = inputs.numbers.lookup(&field);
    return given ? given : b.i64(field.sample());
  }

  /// Whether `field` is `value` in every run.
  bool isAlways(const Size &field, int64_t value) const {
    return field.sample() == value && !inputs.numbers.contains(&field);
  }

  Values forRange(Value begin, Value end, Value step, Values carried,
                  Body body) {
    std::optional<int64_t> first = b.known(begin);
    std::optional<int64_t> last = b.known(end);
    std::optional<int64_t> stride = b.known(step);
    if (first && last && stride && (unroll || *last - *first <= *stride)) {
      for (int64_t i = *first; i < *last; i += *stride)
        carried = body(b.i64(i), carried);
      return carried;
    }
    auto loop =
        scf::ForOp::create(b, b.getLoc(), begin, end, step, carried,
                           [](OpBuilder &, Location, Value, ValueRange) {});
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Values next =
        body(loop.getInductionVar(), Values(loop.getRegionIterArgs()));
    scf::YieldOp::create(b, b.getLoc(), next);
    return loop.getResults();
  }

  /// Runs the stages of `loop`. The body is passed a bit for each loop that
  /// then has a counter.
  Values inStages(size_t loop, Value begin, Value end, uint64_t outer,
                  Values carried,
                  function_ref<Values(uint64_t bound, const Values &)> body) {
    uint64_t bound = outer | uint64_t{1} << loop;
    for (int64_t width : order.widths[loop]) {
      if (loop == order.vectorLoop)
        lanes = width;
      else if (loop == order.tileLoop)
        rows = width;
      bool isMasked = loop == order.vectorLoop && order.masksLastStage &&
                      width == order.widths[loop].back();
      Value step = b.i64(width);
      Value stop = isMasked
                       ? end
                       : b.fold<arith::SubIOp>(
                             end, b.fold<arith::RemUIOp>(
                                      b.fold<arith::SubIOp>(end, begin), step));
      carried = forRange(
          begin, stop, step, carried, [&](Value counter, const Values &sofar) {
            counters[loop] = counter;
            llvm::SaveAndRestore masked(
                mask, isMasked ? b.firstLanes(
                                     b.fold<arith::SubIOp>(end, counter), width)
                               : mask);
            emitNodes(bound, bound & ~outer);
            return body(bound, sofar);
          });
      begin = stop;
    }
    return carried;
  }

  void emitParallel(size_t level, uint64_t outer) {
    if (level == order.parallel.size())
      return emitStores(outer);
    size_t loop = order.parallel[level];
    bool isPart = level == 0 && inputs.begin;
    inStages(loop, isPart ? inputs.begin : b.i64(0),
             isPart ? inputs.end : number(kernel.sizes[loop]), outer, {},
             [&](uint64_t bound, const Values &) {
               emitParallel(level + 1, bound);
               return Values();
             });
  }

  bool sumsAcrossLanes() const {
    return order.vectorLoop >= kernel.numParallel();
  }

  /// The values of the nodes that `member` names, for each store.
  Values ofStores(NodeId KernelStore::*member, int64_t row, int64_t width) {
    return llvm::map_to_vector(kernel.stores, [&](const KernelStore &store) {
      return b.spread(valueOf(store.*member, row), width);
    });
  }

  void emitStores(uint64_t bound) {
    llvm::SaveAndRestore written(unroll, unroll || order.unrollsSum);
    Values sums = kernel.isSum() ? sumOver(0, bound, initialSums()) : Values();
    if (sumsAcrossLanes())
      sums = foldLanes(sums);

    OpBuilder::InsertionGuard guard(b);
    if (kernel.guard)
      b.setInsertionPointToStart(scf::IfOp::create(b, b.getLoc(),
                                                   valueOf(*kernel.guard, 0),
                                                   /*withElseRegion=*/false)
                                     .thenBlock());
    for (int64_t row = 0; row < rows; ++row) {
      Values results = kernel.isSum()
                           ? Values(groupOf(sums, row))
                           : ofStores(&KernelStore::value, row, lanes);
      for (auto [store, result] : llvm::zip(kernel.stores, results)) {
        DType dtype = kernel.nodes[store.value].dtype;
        Value address = addressOf(store.place, dtype, row);
        Value stride = laneStride(store.place.offset);
        if (kernel.kind == Kernel::Kind::Scatter)
          result = b.combine(kernel, b.load(address, dtype, lanes, stride),
                             result)[0];
        if (mask)
          b.storeMasked(result, address, dtype, mask);
        else
          b.store(result, address, dtype, stride);
      }
    }
  }

  // Partial sums come in groups with one for each store. There is a group for
  // each row, or in a sum across lanes for each stage.

  ArrayRef<Value> groupOf(ArrayRef<Value> sums, size_t group) const {
    return sums.slice(group * kernel.stores.size(), kernel.stores.size());
  }

  size_t numGroups(const Values &sums) const {
    return sums.size() / kernel.stores.size();
  }

  Values initialSums() {
    Values sums;
    if (sumsAcrossLanes())
      for (int64_t width : order.widths[order.summed.back()])
        sums.append(ofStores(&KernelStore::initial, 0, width));
    else
      for (int64_t row = 0; row < rows; ++row)
        sums.append(ofStores(&KernelStore::initial, row, lanes));
    return sums;
  }

  Values accumulate(const Values &sums) {
    Values next;
    for (size_t group = 0; group < numGroups(sums); ++group) {
      ArrayRef<Value> partials = groupOf(sums, group);
      int64_t row = sumsAcrossLanes() ? 0 : static_cast<int64_t>(group);
      auto factor = [&](size_t side) {
        NodeId node = kernel.nodes[kernel.stores[0].value].operands[side];
        return b.spread(valueOf(node, row), lanes);
      };
      if (b.lanesOf(partials[0]) != lanes)
        llvm::append_range(next, partials);
      else if (kernel.kind == Kernel::Kind::Product)
        next.push_back(b.multiplyAdd(factor(0), factor(1), partials[0]));
      else
        next.append(b.combine(kernel, partials,
                              ofStores(&KernelStore::value, row, lanes)));
    }
    if (mask && sumsAcrossLanes())
      for (auto [after, before] : llvm::zip(next, sums))
        if (after != before)
          after = b.make<arith::SelectOp>(mask, after, before);
    return next;
  }

  /// Adds to `sums` what `sumOfPart` gives for each `block` of a range. If
  /// that is zero, the range is one part, which goes on from `sums`.
  Values
  inBlocks(Value begin, Value end, const Size &block, const Values &sums,
           function_ref<Values(Value, Value, const Values &)> sumOfPart) {
    if (isAlways(block, 0))
      return sumOfPart(begin, end, sums);
    Value step = number(block);
    return forRange(
        begin, end, step, sums, [&](Value first, const Values &totals) {
          Value last =
              b.fold<arith::MinSIOp>(b.fold<arith::AddIOp>(first, step), end);
          Values part = sumOfPart(first, last, initialSums());
          Values next;
          for (size_t group = 0; group < numGroups(part); ++group)
            next.append(b.combine(kernel, groupOf(totals, group),
                                  groupOf(part, group)));
          return next;
        });
  }

  Values sumOver(size_t level, uint64_t outer, const Values &sums) {
    if (level == order.summed.size())
      return accumulate(sums);
    size_t loop = order.summed[level];
    auto ofBlock = [&](Value begin, Value end, const Values &start) {
      return inStages(loop, begin, end, outer, start,
                      [&](uint64_t bound, const Values &carried) {
                        return sumOver(level + 1, bound, carried);
                      });
    };
    auto ofBlocks = [&](Value begin, Value end, const Values &start) {
      return inBlocks(begin, end, order.blocks[loop], start, ofBlock);
    };
    Value size = number(kernel.sizes[loop]);
    return level == 0
               ? inBlocks(b.i64(0), size, order.superblock, sums, ofBlocks)
               : ofBlocks(b.i64(0), size, sums);
  }

  /// Folds vectors in halves, and adds each stage once it is as wide.
  Values foldLanes(const Values &stages) {
    Values sums(groupOf(stages, 0));
    size_t next = 1;
    for (int64_t half = b.lanesOf(sums[0]) / 2; half > 0; half /= 2) {
      auto part = [&](int64_t first) {
        auto indices =
            llvm::to_vector_of<int32_t>(llvm::seq(first, first + half));
        return llvm::map_to_vector(
            sums, [&](Value sum) { return b.shuffle(sum, sum, indices); });
      };
      sums = b.combine(kernel, part(0), part(half));
      if (next < numGroups(stages) &&
          b.lanesOf(groupOf(stages, next)[0]) == half)
        sums = b.combine(kernel, sums, groupOf(stages, next++));
    }
    return sums;
  }

  Value valueOf(NodeId node, int64_t row) const {
    return values[node]
                 [kernel.nodes[node].variesWith(order.tileLoop) ? row : 0];
  }

  Value laneStride(const Offset &offset) {
    return order.vectorLoop ? number(offset.perLoop[*order.vectorLoop])
                            : Value();
  }

  bool isGathered(const Offset &offset) const {
    return order.vectorLoop &&
           (kernel.irregularLoops(offset) >> *order.vectorLoop & 1) != 0;
  }

  /// Returns the offset of the first lane, without the terms that differ from
  /// lane to lane. The terms that change least often are added first.
  Value valueOf(const Offset &offset, int64_t row) {
    Value sum = b.i64(0);
    for (const auto &[node, factor] : offset.perNode)
      if (!kernel.nodes[node].variesWith(order.vectorLoop))
        sum = b.stepped(sum, valueOf(node, row), number(factor));
    for (size_t loop : llvm::concat<const size_t>(order.parallel, order.summed))
      if (!isAlways(offset.perLoop[loop], 0))
        sum = b.stepped(sum, counters[loop], number(offset.perLoop[loop]));
    Value constant = number(offset.constant);
    if (order.tileLoop)
      constant = b.stepped(constant, b.i64(row),
                           number(offset.perLoop[*order.tileLoop]));
    return b.fold<arith::AddIOp>(sum, constant);
  }

  Value addressOf(const Place &place, DType dtype, int64_t row) {
    return b.advance(inputs.buffers[place.buffer], dtype,
                     valueOf(place.offset, row));
  }

  /// Emits the nodes that vary with no loops but the `bound` ones, and do vary
  /// with the `newest` of those.
  void emitNodes(uint64_t bound, uint64_t newest) {
    for (auto [id, node] : llvm::enumerate(kernel.nodes)) {
      bool isProduct =
          kernel.kind == Kernel::Kind::Product && id == kernel.stores[0].value;
      if ((node.loops & ~bound) != 0 || (node.loops & newest) != newest ||
          isProduct)
        continue;
      if (isTransposedSquare(node)) {
        values[id] = loadTransposed(node);
        continue;
      }
      values[id].resize(node.variesWith(order.tileLoop) ? rows : 1);
      for (int64_t row = 0; row < std::ssize(values[id]); ++row)
        values[id][row] = emitNode(node, row);
    }
  }

  bool isTransposedSquare(const KernelNode &node) const {
    ArrayRef<Size> strides = node.place.offset.perLoop;
    return node.kind == NodeKind::Load && kernel.kind == Kernel::Kind::Map &&
           order.tileLoop && isAlways(strides[*order.tileLoop], 1) &&
           node.variesWith(order.vectorLoop) &&
           !isAlways(strides[*order.vectorLoop], 1) &&
           node.place.offset.perNode.empty() && rows == lanes &&
           llvm::isPowerOf2_64(lanes);
  }

  Values loadTransposed(const KernelNode &node) {
    Value first = addressOf(node.place, node.dtype, 0);
    Values columns;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      Value distance =
          b.fold<arith::MulIOp>(laneStride(node.place.offset), b.i64(lane));
      columns.push_back(b.load(b.advance(first, node.dtype, distance),
                               node.dtype, rows, b.i64(1)));
    }
    b.transpose(columns);
    return columns;
  }

  Value emitNode(const KernelNode &node, int64_t row) {
    int64_t width = node.variesWith(order.vectorLoop) ? lanes : 1;
    auto operands = llvm::map_to_vector(node.operands, [&](NodeId operand) {
      return b.spread(valueOf(operand, row), width);
    });
    auto index = [&] {
      return b.convert(operands[0], kernel.nodes[node.operands[0]].dtype,
                       DType::Int64);
    };
    switch (node.kind) {
    case NodeKind::Load:
      if (isGathered(node.place.offset))
        return b.gather(inputs.buffers[node.place.buffer], node.dtype,
                        offsetInLanes(node.place.offset, row, width));
      if (mask && width > 1)
        return b.loadMasked(addressOf(node.place, node.dtype, row), node.dtype,
                            mask);
      return b.load(addressOf(node.place, node.dtype, row), node.dtype, width,
                    laneStride(node.place.offset));
    case NodeKind::Constant:
      return b.fromBits(number(node.number), node.dtype);
    case NodeKind::Counter:
      return offsetInLanes(node.place.offset, row, width);
    case NodeKind::Apply:
      return b.apply(node, kernel.nodes[node.operands.back()].dtype, operands);
    case NodeKind::Clamp:
      return b.make<arith::MinUIOp>(
          isSigned(kernel.nodes[node.operands[0]].dtype)
              ? b.make<arith::MaxSIOp>(index(), b.spread(b.i64(0), width))
              : index(),
          b.spread(number(node.number), width));
    case NodeKind::IsWithin: {
      Value within = b.make<arith::CmpIOp>(arith::CmpIPredicate::ule, index(),
                                           number(node.number));
      return operands.size() == 1 ? within
                                  : b.make<arith::AndIOp>(within, operands[1]);
    }
    default:
      llvm_unreachable("only a combiner has this kind of node");
    }
  }

  Value offsetInLanes(const Offset &offset, int64_t row, int64_t width) {
    Value first = b.spread(valueOf(offset, row), width);
    for (const auto &[node, factor] : offset.perNode)
      if (kernel.nodes[node].variesWith(order.vectorLoop))
        first = b.make<arith::AddIOp>(
            first, b.make<arith::MulIOp>(valueOf(node, row),
                                         b.spread(number(factor), width)));
    if (width == 1)
      return first;
    auto type = cast<VectorType>(b.registerType(DType::Int64, width));
    Value lane = b.make<arith::ConstantOp>(DenseElementsAttr::get(
        type, ArrayRef<int64_t>(llvm::to_vector(llvm::seq(width)))));
    return b.make<arith::AddIOp>(
        first,
        b.fold<arith::MulIOp>(lane, b.spread(laneStride(offset), width)));
  }

  LaneBuilder &b;
  const Kernel &kernel;
  const LoopOrder &order;
  const KernelInputs &inputs;
  bool unroll;
  /// The widths of the stages that are being emitted.
  int64_t lanes = 1;
  int64_t rows = 1;
  /// It is set within a masked stage.
  Value mask;
  Values counters;
  std::vector<Values> values;
};

} // namespace

DenseMap<const Size *, Value> loadNumbers(LaneBuilder &builder, Value array,
                                          ArrayRef<const Size *> fields) {
  DenseMap<const Size *, Value> numbers;
  for (auto [index, field] : llvm::enumerate(fields))
    numbers[field] = builder.entryOf(array, index, builder.getI64Type());
  return numbers;
}

void emitKernel(LaneBuilder &builder, const Kernel &kernel,
                const LoopOrder &order, const KernelInputs &inputs,
                bool unroll) {
  KernelEmitter(builder, kernel, order, inputs, unroll).run();
}

} // namespace statelift::engine
