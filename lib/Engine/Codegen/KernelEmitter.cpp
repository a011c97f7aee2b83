// Each node is emitted in the outermost loop in which it has a value, and is a
// vector only if it varies with the vector loop. What is left over after that
// loop's full vectors is one shorter vector, so there are no masks.

#include "Engine/Codegen/KernelEmitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::engine {
namespace {

using NodeKind = KernelNode::Kind;
using Values = SmallVector<Value>;

/// A longer sum is added up in blocks, so that rounding errors stay small.
constexpr int64_t kMaxRunningTerms = 1024;

class KernelEmitter {
public:
  KernelEmitter(LaneBuilder &b, const Kernel &kernel, const LoopOrder &order,
                ValueRange buffers, bool unroll)
      : b(b), kernel(kernel), order(order), buffers(buffers), unroll(unroll),
        counters(kernel.sizes.size()), values(kernel.nodes.size()) {}

  void run() {
    emitNodes(0, 0);
    emitParallel(0, 0);
  }

private:
  using Body = function_ref<Values(Value counter, const Values &carried)>;

  Values forRange(Value begin, Value end, int64_t step, const Values &initial,
                  Body body) {
    auto loop =
        scf::ForOp::create(b, b.getLoc(), begin, end, b.i64(step), initial,
                           [](OpBuilder &, Location, Value, ValueRange) {});
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Values next =
        body(loop.getInductionVar(), Values(loop.getRegionIterArgs()));
    scf::YieldOp::create(b, b.getLoc(), next);
    return loop.getResults();
  }

  Values forRange(int64_t end, int64_t step, Values carried, Body body) {
    if (!unroll && end > step)
      return forRange(b.i64(0), b.i64(end), step, carried, body);
    for (int64_t i = 0; i < end; i += step)
      carried = body(b.i64(i), carried);
    return carried;
  }

  /// Starts a trip of `loop`, and gives the loops that then have a counter.
  uint64_t enter(size_t loop, Value counter, uint64_t outer) {
    counters[loop] = counter;
    uint64_t bound = outer | uint64_t{1} << loop;
    emitNodes(bound, bound & ~outer);
    return bound;
  }

  int64_t stepOf(size_t loop) const {
    return loop == order.vectorLoop ? order.lanes : 1;
  }

  /// Runs `emit` for the elements of the vector loop after its full vectors.
  void inRemainder(size_t loop, function_ref<void(Value counter)> emit) {
    int64_t remainder = kernel.sizes[loop] % stepOf(loop);
    if (remainder == 0)
      return;
    llvm::SaveAndRestore shorter(lanes, remainder);
    emit(b.i64(kernel.sizes[loop] - remainder));
  }

  int64_t fullVectorsEnd(size_t loop) const {
    return kernel.sizes[loop] - kernel.sizes[loop] % stepOf(loop);
  }

  void emitParallel(size_t level, uint64_t bound) {
    if (level == order.parallel.size())
      return emitStores(bound);
    size_t loop = order.parallel[level];
    auto trip = [&](Value counter) {
      emitParallel(level + 1, enter(loop, counter, bound));
    };
    forRange(fullVectorsEnd(loop), stepOf(loop), {},
             [&](Value counter, const Values &) {
               trip(counter);
               return Values();
             });
    inRemainder(loop, trip);
  }

  bool sumsAcrossLanes() const {
    return order.vectorLoop >= kernel.numParallel();
  }

  void emitStores(uint64_t bound) {
    int64_t width = sumsAcrossLanes() ? 1 : lanes;
    Values results;
    if (kernel.kind == Kernel::Kind::Reduce)
      results = emitSum(bound);
    else
      results.push_back(b.spread(values[kernel.stores[0].value], width));

    OpBuilder::InsertionGuard guard(b);
    if (kernel.guard)
      b.setInsertionPointToStart(scf::IfOp::create(b, b.getLoc(),
                                                   values[*kernel.guard],
                                                   /*withElseRegion=*/false)
                                     .thenBlock());
    for (auto [store, result] : llvm::zip(kernel.stores, results)) {
      DType dtype = kernel.nodes[store.value].dtype;
      Value address = addressOf(store.place, dtype);
      int64_t stride = laneStride(store.place.offset);
      if (kernel.kind == Kernel::Kind::Scatter)
        result =
            b.applyRegion(*kernel.combiner,
                          {b.load(address, dtype, width, stride), result})[0];
      b.store(result, address, dtype, stride);
    }
  }

  Values initialValues() {
    return llvm::map_to_vector(kernel.stores, [&](const KernelStore &store) {
      return b.spread(values[store.initial], lanes);
    });
  }

  Values combine(const Values &a, const Values &other) {
    if (kernel.combiner)
      return b.applyRegion(
          *kernel.combiner,
          llvm::to_vector(llvm::concat<const Value>(a, other)));
    if (isFloat(kernel.nodes[kernel.stores[0].value].dtype))
      return {b.make<arith::AddFOp>(a[0], other[0])};
    return {b.make<arith::AddIOp>(a[0], other[0])};
  }

  Values accumulate(const Values &sums) {
    auto inLanes = [&](NodeId node) { return b.spread(values[node], lanes); };
    if (!kernel.combiner) {
      ArrayRef<NodeId> factors = kernel.nodes[kernel.stores[0].value].operands;
      return {b.multiplyAdd(inLanes(factors[0]), inLanes(factors[1]), sums[0])};
    }
    return combine(
        sums, llvm::map_to_vector(kernel.stores, [&](const KernelStore &store) {
          return inLanes(store.value);
        }));
  }

  Values emitSum(uint64_t bound) {
    Values sums = sumOver(0, bound, initialValues());
    if (!sumsAcrossLanes())
      return sums;
    for (int64_t half = lanes / 2; half > 0; half /= 2) {
      auto part = [&](int64_t first) {
        auto indices =
            llvm::to_vector_of<int32_t>(llvm::seq(first, first + half));
        return llvm::map_to_vector(
            sums, [&](Value sum) { return b.shuffle(sum, sum, indices); });
      };
      sums = combine(part(0), part(half));
    }
    return sums;
  }

  /// How many terms each lane adds up in the summed loops from `level` inwards.
  int64_t termsFrom(size_t level) const {
    int64_t terms = 1;
    for (size_t loop : ArrayRef(order.summed).drop_front(level))
      terms *= std::max<int64_t>(kernel.sizes[loop] / stepOf(loop), 1);
    return terms;
  }

  Values sumOver(size_t level, uint64_t bound, Values sums) {
    if (level == order.summed.size())
      return accumulate(sums);
    size_t loop = order.summed[level];
    auto trip = [&](Value counter, const Values &carried) {
      return sumOver(level + 1, enter(loop, counter, bound), carried);
    };
    int64_t end = fullVectorsEnd(loop);
    int64_t step = stepOf(loop);
    int64_t block =
        std::max<int64_t>(kMaxRunningTerms / termsFrom(level + 1), 1) * step;
    if (end <= block) {
      sums = forRange(end, step, sums, trip);
    } else {
      sums = forRange(end, block, sums, [&](Value begin, const Values &total) {
        Value last = b.make<arith::MinSIOp>(
            b.make<arith::AddIOp>(begin, b.i64(block)), b.i64(end));
        return combine(total,
                       forRange(begin, last, step, initialValues(), trip));
      });
    }
    Values rest;
    inRemainder(loop,
                [&](Value counter) { rest = trip(counter, initialValues()); });
    return rest.empty() ? sums : combine(sums, padWithInitial(rest));
  }

  /// Fills the lanes that a remainder lacks with values that change no sum.
  Values padWithInitial(const Values &remainders) {
    Values padded;
    for (auto [rest, store] : llvm::zip(remainders, kernel.stores)) {
      int64_t count = b.lanesOf(rest);
      Value neutral = values[store.initial];
      SmallVector<int32_t> indices;
      for (int64_t i = 0; i < lanes; ++i)
        indices.push_back(static_cast<int32_t>(std::min(i, count)));
      Value first = count == 1 ? b.fromLanes({rest, neutral}) : rest;
      padded.push_back(
          b.shuffle(first, b.spread(neutral, b.lanesOf(first)), indices));
    }
    return padded;
  }

  int64_t laneStride(const Offset &offset) const {
    return order.vectorLoop ? offset.strideOf(*order.vectorLoop) : 0;
  }

  /// The offset of the first lane.
  Value valueOf(const Offset &offset) {
    int64_t constant = offset.constant;
    Value sum;
    auto add = [&](Value term, int64_t factor) {
      if (factor == 0)
        return;
      if (auto known = term.getDefiningOp<arith::ConstantIntOp>()) {
        constant += factor * known.value();
        return;
      }
      term = factor == 1 ? term : b.make<arith::MulIOp>(term, b.i64(factor));
      sum = sum ? b.make<arith::AddIOp>(sum, term) : term;
    };
    for (auto [node, factor] : offset.perNode)
      add(values[node], factor);
    for (auto [counter, stride] : llvm::zip(counters, offset.perLoop))
      add(counter, stride);
    if (!sum)
      return b.i64(constant);
    return constant == 0 ? sum : b.make<arith::AddIOp>(sum, b.i64(constant));
  }

  Value addressOf(const Place &place, DType dtype) {
    return b.advance(buffers[place.buffer], dtype, valueOf(place.offset));
  }

  /// Emits the nodes that need only the `bound` loops, and the `newest` of
  /// them.
  void emitNodes(uint64_t bound, uint64_t newest) {
    for (auto [id, node] : llvm::enumerate(kernel.nodes)) {
      bool isProduct = kernel.kind == Kernel::Kind::Reduce &&
                       !kernel.combiner && id == kernel.stores[0].value;
      if ((node.loops & ~bound) == 0 && (node.loops & newest) == newest &&
          !isProduct)
        values[id] = emitNode(node);
    }
  }

  Value emitNode(const KernelNode &node) {
    int64_t width =
        order.vectorLoop && (node.loops >> *order.vectorLoop & 1) != 0 ? lanes
                                                                       : 1;
    auto operands = llvm::map_to_vector(node.operands, [&](NodeId operand) {
      return b.spread(values[operand], width);
    });
    DType from =
        operands.empty() ? node.dtype : kernel.nodes[node.operands[0]].dtype;
    switch (node.kind) {
    case NodeKind::Load:
      return b.load(addressOf(node.place, node.dtype), node.dtype, width,
                    laneStride(node.place.offset));
    case NodeKind::Constant:
      return b.constant(node.constant, node.dtype);
    case NodeKind::Counter:
      return counterInLanes(node.place.offset, width);
    case NodeKind::Apply:
      return node.op ? b.apply(cast<hlo::ElementwiseOp>(node.op), operands)
                     : b.convert(operands[0], from, node.dtype);
    case NodeKind::Clamp: {
      Value index = b.convert(operands[0], from, DType::Int64);
      if (isSigned(from))
        index = b.make<arith::MaxSIOp>(index, b.i64(0));
      return b.make<arith::MinUIOp>(index, b.i64(node.limit));
    }
    case NodeKind::IsWithin: {
      Value within = b.make<arith::CmpIOp>(
          arith::CmpIPredicate::ule, b.convert(operands[0], from, DType::Int64),
          b.i64(node.limit));
      return operands.size() == 1 ? within
                                  : b.make<arith::AndIOp>(within, operands[1]);
    }
    }
    llvm_unreachable("unknown kind of node");
  }

  Value counterInLanes(const Offset &offset, int64_t width) {
    Value first = valueOf(offset);
    if (width == 1)
      return first;
    SmallVector<int64_t> steps;
    for (int64_t i = 0; i < width; ++i)
      steps.push_back(i * laneStride(offset));
    auto type = cast<VectorType>(b.registerType(DType::Int64, width));
    return b.make<arith::AddIOp>(
        b.spread(first, width),
        b.make<arith::ConstantOp>(
            DenseElementsAttr::get(type, ArrayRef(steps))));
  }

  LaneBuilder &b;
  const Kernel &kernel;
  const LoopOrder &order;
  ValueRange buffers;
  bool unroll;
  /// Those of the vector that is being emitted.
  int64_t lanes = order.lanes;
  Values counters;
  Values values;
};

} // namespace

void emitKernel(LaneBuilder &builder, const Kernel &kernel,
                const LoopOrder &order, ValueRange buffers, bool unroll) {
  KernelEmitter(builder, kernel, order, buffers, unroll).run();
}

} // namespace statelift::engine
