#include "Engine/Codegen/LoopOrder.h"

#include <bit>

namespace statelift::engine {
namespace {

using NodeKind = KernelNode::Kind;
using hlo::Function;
using Widths = SmallVector<int64_t, 3>;

/// A longer sum is added up in blocks.
constexpr int64_t kMaxRunningTerms = 1024;
constexpr int64_t kMaxRunningBlocks = 256;
/// Enough accumulators to hide the latency of two multiply-adds a cycle.
constexpr int64_t kAccumulators = 8;
/// The narrowest vector that a sum is spread across.
constexpr int64_t kMinSummedLanes = 8;
/// Processors with vectors this wide have masks that cost next to nothing.
constexpr int64_t kMinMaskedVectorBytes = 64;
constexpr double kSeriesInstructions = 20;
/// A sum is written out if it runs often, and is mostly the overhead of loops.
constexpr double kMinUnrolledWork = 4000;
constexpr double kMaxUnrolledTerms = 9;
constexpr double kMaxUnrolledSumSize = 400;
/// A few microseconds of work, which is what sharing it among threads costs.
constexpr double kMinThreadedWork = 24000;

int64_t distanceOf(Size stride) { return std::abs(typicalSize(stride)); }

Shape expectedTrips(const Kernel &kernel, FreeNumbers free) {
  Shape trips;
  for (Size size : kernel.sizes)
    trips.push_back(std::max<int64_t>(
        free == FreeNumbers::None ? size.sample() : typicalSize(size), 1));
  return trips;
}

bool isIrregular(const Kernel &kernel, const Place &place, size_t loop) {
  return (kernel.irregularLoops(place.offset) >> loop & 1) != 0;
}

/// Whether lanes along `loop` would have to be moved one by one.
bool isScattered(const Kernel &kernel, const Place &place, size_t loop) {
  return distanceOf(place.offset.perLoop[loop]) > 1 ||
         isIrregular(kernel, place, loop);
}

double instructionsOf(const KernelNode &node) {
  constexpr Function kLong[] = {
      Function::Exp,      Function::Expm1, Function::Log,  Function::Log1p,
      Function::Logistic, Function::Tanh,  Function::Sin,  Function::Cos,
      Function::Tan,      Function::Atan2, Function::Power};
  if (node.kind != NodeKind::Apply)
    return node.kind == NodeKind::Constant ? 0 : 1;
  return llvm::is_contained(kLong, node.function) ? kSeriesInstructions : 1;
}

/// Counts the instructions of one iteration of `loop`.
double bodyOf(const Kernel &kernel, size_t loop) {
  double body = 0;
  for (const KernelNode &node : kernel.nodes)
    body += node.variesWith(loop) ? instructionsOf(node) : 0;
  return body;
}

/// A rough count of instructions for each element, with `loop` in `lanes`
/// lanes. Here and below, `trips` has the iterations to expect of each loop.
double costOf(const Kernel &kernel, const Shape &trips,
              std::optional<size_t> loop, int64_t lanes) {
  double share = 1.0 / static_cast<double>(lanes);
  auto accessCost = [&](const Place &place) {
    return loop && isScattered(kernel, place, *loop) ? 1.5 : share;
  };
  double cost = share;
  for (const KernelNode &node : kernel.nodes)
    if (node.loops != 0)
      cost += node.kind == NodeKind::Load ? accessCost(node.place)
                                          : share * instructionsOf(node);

  // A reduction stores once for all that it sums, after it has folded its
  // lanes.
  double perStore = 0;
  for (const KernelStore &store : kernel.stores)
    perStore += loop < kernel.numParallel() ? accessCost(store.place)
                                            : 1 + 2 * std::log2(lanes);
  int64_t summed = typicalCount(ArrayRef(trips).take_back(kernel.numSummed));
  return cost + perStore / static_cast<double>(std::max<int64_t>(summed, 1));
}

int64_t lanesPerRegister(const Kernel &kernel, int64_t vectorBytes) {
  size_t widest = 1;
  for (const KernelNode &node : kernel.nodes)
    if (node.kind == NodeKind::Load || node.kind == NodeKind::Apply)
      widest = std::max(
          widest, sizeOf(isHalf(node.dtype) ? DType::Float32 : node.dtype));
  return vectorBytes / static_cast<int64_t>(widest);
}

/// A small kernel that transposes a load moves squares, of `side` lanes by as
/// many iterations of the `loop` along which that load is contiguous.
struct Square {
  size_t loop;
  int64_t side;
};

std::optional<Square> findSquare(const Kernel &kernel, const Shape &trips,
                                 size_t vectorLoop, int64_t lanes) {
  constexpr int64_t kMaxTileNodes = 128;
  constexpr int64_t kMinSide = 4;
  if (kernel.kind != Kernel::Kind::Map)
    return std::nullopt;
  for (const KernelNode &node : kernel.nodes)
    for (auto [loop, stride] : llvm::enumerate(node.place.offset.perLoop)) {
      auto side = static_cast<int64_t>(std::bit_floor<uint64_t>(
          std::min({lanes, trips[loop], trips[vectorLoop]})));
      if (node.kind == NodeKind::Load && stride.is(1) &&
          typicalSize(node.place.offset.perLoop[vectorLoop]) > 1 &&
          side >= std::min(lanes, kMinSide) &&
          side * std::ssize(kernel.nodes) <= kMaxTileNodes &&
          !isIrregular(kernel, node.place, loop))
        return Square{loop, side};
    }
  return std::nullopt;
}

/// Returns the best of the first `numCandidates` loops.
std::optional<size_t> cheapestVectorLoop(const Kernel &kernel,
                                         const Shape &trips,
                                         size_t numCandidates, int64_t lanes) {
  // Lanes are stored together, or not at all.
  uint64_t irregular = kernel.irregularLoops(kernel.stores[0].place.offset) |
                       (kernel.guard ? kernel.nodes[*kernel.guard].loops : 0);
  std::optional<size_t> best;
  double least = std::numeric_limits<double>::infinity();
  for (size_t loop = numCandidates; loop-- > 0;) {
    int64_t filled = std::min(lanes, trips[loop]);
    // Lanes must be stored to different places.
    bool fits = loop < kernel.numParallel()
                    ? !kernel.stores[0].place.offset.perLoop[loop].is(0)
                    : filled >= std::min(lanes, kMinSummedLanes);
    if ((irregular >> loop & 1) != 0 || !fits)
      continue;
    double cost = costOf(kernel, trips, loop, filled);
    // The loads of a square cost far less than scattered ones.
    if (findSquare(kernel, trips, loop, lanes) &&
        !isScattered(kernel, kernel.stores[0].place, loop))
      cost /= 2;
    if (cost < least) {
      least = cost;
      best = loop;
    }
  }
  return best;
}

/// Whether a sum runs across lanes decides its rounding, and so does the order
/// of a scatter's loops. Only other choices may depend on `trips`.
std::optional<size_t> chooseVectorLoop(const Kernel &kernel, const Shape &trips,
                                       int64_t lanes) {
  Shape typical = expectedTrips(kernel, FreeNumbers::Open);
  std::optional<size_t> loop =
      cheapestVectorLoop(kernel, typical, typical.size(), lanes);
  if (trips == typical || loop >= kernel.numParallel() ||
      kernel.kind == Kernel::Kind::Scatter)
    return loop;
  return cheapestVectorLoop(kernel, trips, kernel.numParallel(), lanes);
}

/// The innermost loop of a product along which a vector can be used again.
std::optional<size_t> loopThatReuses(const Kernel &kernel, size_t vectorLoop) {
  for (size_t loop = kernel.numParallel(); loop-- > 0;)
    for (NodeId factor : kernel.nodes[kernel.stores[0].value].operands)
      if (kernel.nodes[factor].variesWith(vectorLoop) &&
          !kernel.nodes[factor].variesWith(loop))
        return loop;
  return std::nullopt;
}

/// How many registers wide the vectors of a kernel are.
int64_t numAccumulators(const Kernel &kernel, size_t loop) {
  constexpr double kSmallBody = 6;
  double body = bodyOf(kernel, loop);
  for (const KernelNode &node : kernel.nodes)
    if (node.kind == NodeKind::Load && isScattered(kernel, node.place, loop))
      return 1;
  if (kernel.numSummed == 0 || body > 3 * kSmallBody)
    return 1;
  int64_t all = loop < kernel.numParallel() && body <= kSmallBody
                    ? kAccumulators
                    : kAccumulators / 2;
  return static_cast<int64_t>(
      std::bit_floor(std::max<uint64_t>(all / kernel.stores.size(), 2)));
}

/// Whether the body is a series or a few, in which each step waits for the
/// last, and runs often enough to be worth emitting twice.
bool isLongChain(const Kernel &kernel, const Shape &trips, size_t loop) {
  constexpr int64_t kMinElements = 1024;
  double body = bodyOf(kernel, loop);
  return kSeriesInstructions < body && body < 8 * kSeriesInstructions &&
         typicalCount(trips) >= kMinElements;
}

bool isMultipleOf(Size size, int64_t width, FreeNumbers free) {
  std::optional<int64_t> known = valueUnlessFree(size, free);
  return known ? *known % width == 0 : exactQuotient(size, width).has_value();
}

/// Returns stages that suit any number of iterations.
Widths generalWidths(int64_t width, int64_t narrow) {
  Widths widths{width, narrow, 1};
  widths.erase(llvm::unique(widths), widths.end());
  return widths;
}

/// Returns a stage of full width, and others for the remainder. Those are
/// `narrow` and single iterations, if the remainder is not known.
Widths widthsFor(Size size, int64_t width, int64_t narrow, FreeNumbers free) {
  if (isMultipleOf(size, width, free))
    return {width};
  std::optional<int64_t> known = valueUnlessFree(size, free);
  if (!known)
    return generalWidths(width, narrow);
  return *known < width ? Widths{*known} : Widths{width, *known % width};
}

void chooseWidths(LoopOrder &order, const Kernel &kernel, const Shape &trips,
                  size_t loop, int64_t lanes) {
  Size size = kernel.sizes[loop];
  int64_t registers = numAccumulators(kernel, loop);
  int64_t narrow = std::min(lanes, kMinSummedLanes);
  Widths &widths = order.widths[loop];
  if (order.free == FreeNumbers::All || loop >= kernel.numParallel()) {
    widths = generalWidths(lanes * registers, narrow);
    return;
  }
  if (kernel.kind == Kernel::Kind::Product) {
    order.tileLoop = loopThatReuses(kernel, loop);
  } else if (auto square = findSquare(kernel, trips, loop, lanes)) {
    order.tileLoop = square->loop;
    lanes = square->side;
    narrow = std::min(narrow, lanes);
  }
  if (order.tileLoop) {
    int64_t height = trips[*order.tileLoop];
    bool isNarrow = trips[loop] <= lanes || registers == 1;
    int64_t rows = !kernel.isSum()
                       ? lanes
                       : std::min(height, kAccumulators / (isNarrow ? 1 : 2));
    order.widths[*order.tileLoop] =
        widthsFor(kernel.sizes[*order.tileLoop], rows, 1, order.free);
    registers = std::max<int64_t>(registers / rows, 1);
  } else if (kernel.kind == Kernel::Kind::Map &&
             isLongChain(kernel, trips, loop) &&
             isMultipleOf(size, 2 * lanes, order.free)) {
    registers = 2;
  }
  widths = widthsFor(size, lanes * registers, narrow, order.free);
  // LLVM carries a wide vector round a loop one element at a time, unless its
  // width is a power of two.
  while (widths.back() > lanes && !llvm::isPowerOf2_64(widths.back())) {
    int64_t rest = widths.pop_back_val();
    auto part = static_cast<int64_t>(std::bit_floor<uint64_t>(rest));
    widths.append({part, rest - part});
  }
}

/// Whether the lanes along `loop` are adjacent in all that is loaded and
/// stored.
bool isContiguous(const Kernel &kernel, size_t loop) {
  auto isAdjacent = [&](const Place &place) {
    return place.offset.perLoop[loop].is(1) &&
           !isIrregular(kernel, place, loop);
  };
  return llvm::all_of(kernel.nodes,
                      [&](const KernelNode &node) {
                        return node.kind != NodeKind::Load ||
                               !node.variesWith(loop) || isAdjacent(node.place);
                      }) &&
         (loop >= kernel.numParallel() ||
          llvm::all_of(kernel.stores, [&](const KernelStore &store) {
            return isAdjacent(store.place);
          }));
}

/// Gives what is left over of an open size to one masked stage, since short
/// rows would spend most of their time on single elements. A sum has that stage
/// even where its size is known, so that it rounds alike.
void maskRemainder(LoopOrder &order, const Kernel &kernel, size_t loop,
                   int64_t lanes) {
  Size size = kernel.sizes[loop];
  Widths &widths = order.widths[loop];
  bool needsNone = loop < kernel.numParallel() &&
                   (order.free == FreeNumbers::None || widths.size() == 1);
  if (size.isFixed() || needsNone || kernel.kind == Kernel::Kind::Scatter ||
      !isContiguous(kernel, loop))
    return;
  order.masksLastStage = true;
  widths.truncate(widths.front() > lanes ? 1 : 0);
  widths.push_back(lanes);
}

/// Orders a product's loops so that it reads its largest operand sequentially.
void followMemory(LoopOrder &order, const Kernel &kernel) {
  std::ranges::sort(order.parallel, {}, [&](size_t loop) {
    int64_t stride = 0;
    for (const KernelNode &node : kernel.nodes)
      stride = std::max(stride, distanceOf(node.place.offset.perLoop[loop]));
    return std::pair(-stride, loop);
  });
}

void chooseBlocks(LoopOrder &order, const Kernel &kernel) {
  int64_t innerTerms = 1;
  for (size_t loop : llvm::reverse(order.summed)) {
    int64_t width = order.widths[loop].front();
    int64_t block = std::max<int64_t>(kMaxRunningTerms / innerTerms, 1) * width;
    // A single block rounds as none does, unless an outer loop adds it to a
    // sum.
    Size size = kernel.sizes[loop];
    std::optional<int64_t> known = size.fixed();
    if (order.free == FreeNumbers::None && loop == order.summed.front())
      known = size.sample();
    if (!known || *known > block)
      order.blocks[loop] = block;
    if (loop == order.summed.front() &&
        (!known || *known > kMaxRunningBlocks * block))
      order.superblock = kMaxRunningBlocks * block;
    innerTerms =
        std::min(innerTerms * std::max<int64_t>(typicalSize(size) / width, 1),
                 kMaxRunningTerms);
  }
}

/// Drops the stages of a sum that run no iteration. They would only add the
/// initial value, which is the identity.
void dropIdleStages(LoopOrder &order, size_t loop, int64_t size) {
  Widths &widths = order.widths[loop];
  if (size == 0)
    return;
  int64_t last = widths.back();
  bool isMasked = loop == order.vectorLoop && order.masksLastStage;
  if (isMasked && size % last == 0)
    order.masksLastStage = isMasked = false;
  llvm::erase_if(widths, [&](int64_t width) {
    return std::exchange(size, size % width) < width &&
           !(isMasked && width == last);
  });
}

void estimateSizes(LoopOrder &order, const Kernel &kernel,
                   const Shape &expected, int64_t lanes) {
  double body = static_cast<double>(kernel.stores.size());
  for (const KernelNode &node : kernel.nodes)
    body += instructionsOf(node);
  order.unrolledSize = order.loopedSize = body;
  int64_t filled =
      order.vectorLoop ? std::min(lanes, expected[*order.vectorLoop]) : 1;
  order.work = costOf(kernel, expected, order.vectorLoop, filled);
  double summedTrips = 1;
  for (auto [loop, size] : llvm::enumerate(expected)) {
    int64_t perRegister = loop == order.vectorLoop ? lanes : 1;
    int64_t copies = 0;
    for (int64_t width : order.widths[loop])
      copies += llvm::divideCeilSigned(width, perRegister);
    order.loopedSize *= static_cast<double>(copies);
    auto trips = static_cast<double>(llvm::divideCeilSigned(size, perRegister));
    order.unrolledSize *= trips;
    summedTrips *= loop < kernel.numParallel() ? 1 : trips;
    order.work *= static_cast<double>(size);
  }
  bool knowsSum =
      order.free != FreeNumbers::All &&
      llvm::all_of(order.summed, [&](size_t loop) {
        return valueUnlessFree(kernel.sizes[loop], order.free).has_value();
      });
  order.unrollsSum = knowsSum && order.work >= kMinUnrolledWork &&
                     summedTrips <= kMaxUnrolledTerms &&
                     summedTrips * order.loopedSize <= kMaxUnrolledSumSize;
  if (order.unrollsSum)
    order.loopedSize *= summedTrips;
}

/// Where the work is open, so is the grain: it is zero in a call with little.
Size chooseGrain(const LoopOrder &order, const Kernel &kernel,
                 const Shape &trips) {
  if (kernel.kind == Kernel::Kind::Scatter || order.parallel.empty())
    return 0;
  int64_t width = order.widths[order.parallel[0]].front();
  if (order.free == FreeNumbers::None || kernel.sizes.isFixed())
    return order.work >= kMinThreadedWork && trips[order.parallel[0]] > width
               ? width
               : 0;
  Size iterations = 1;
  double workOfIteration = order.work;
  for (auto [size, expected] : llvm::zip(kernel.sizes, trips)) {
    iterations *= size;
    workOfIteration /= static_cast<double>(expected);
  }
  auto enough =
      static_cast<int64_t>(std::ceil(kMinThreadedWork / workOfIteration));
  return minSize(floorDiv(iterations, enough), 1) * width;
}

} // namespace

std::optional<int64_t> valueUnlessFree(Size size, FreeNumbers free) {
  if (free == FreeNumbers::None)
    return size.sample();
  return free == FreeNumbers::Open ? size.fixed() : std::nullopt;
}

LoopOrder::LoopOrder(const Kernel &kernel, int64_t vectorBytes,
                     FreeNumbers free)
    : free(free), widths(kernel.sizes.size(), {1}),
      blocks(Sizes::filled(kernel.sizes.size())) {
  int64_t lanes = lanesPerRegister(kernel, vectorBytes);
  Shape trips = expectedTrips(kernel, free);
  vectorLoop = chooseVectorLoop(kernel, trips, lanes);
  auto nest = [&](size_t loop) {
    (loop < kernel.numParallel() ? parallel : summed).push_back(loop);
  };
  for (size_t loop = 0; loop < kernel.sizes.size(); ++loop)
    if (loop != vectorLoop)
      nest(loop);
  if (kernel.kind == Kernel::Kind::Product)
    followMemory(*this, kernel);
  if (vectorLoop) {
    nest(*vectorLoop);
    chooseWidths(*this, kernel, trips, *vectorLoop, lanes);
    if (vectorBytes >= kMinMaskedVectorBytes)
      maskRemainder(*this, kernel, *vectorLoop, lanes);
  }
  chooseBlocks(*this, kernel);
  for (size_t loop : summed)
    if (std::optional<int64_t> size = valueUnlessFree(kernel.sizes[loop], free))
      dropIdleStages(*this, loop, *size);
  estimateSizes(*this, kernel, trips, lanes);
  grain = chooseGrain(*this, kernel, trips);
  takesRange = free == FreeNumbers::All || !grain.is(0);
}

void visitNumbers(const Kernel &kernel, const LoopOrder &order,
                  NumberVisitor visit) {
  auto fixed = [&](auto... numbers) {
    (visit(static_cast<int64_t>(numbers), false), ...);
  };
  auto free = [&](const Size &number, bool mayBeFree = true) {
    visit(number, mayBeFree && !valueUnlessFree(number, order.free));
  };
  auto visitPlace = [&](const Place &place) {
    fixed(place.buffer, place.offset.perNode.size());
    free(place.offset.constant);
    for (auto [loop, stride] : llvm::enumerate(place.offset.perLoop))
      free(stride, distanceOf(stride) > (loop == order.vectorLoop ? 1 : 0));
    for (const auto &[node, factor] : place.offset.perNode) {
      fixed(node);
      free(factor);
    }
  };
  auto visitNodes = [&](ArrayRef<KernelNode> nodes, bool areFree) {
    fixed(nodes.size());
    for (const KernelNode &node : nodes) {
      fixed(node.kind, node.dtype, node.operands.size());
      for (NodeId operand : node.operands)
        fixed(operand);
      if (node.kind == NodeKind::Load || node.kind == NodeKind::Counter)
        visitPlace(node.place);
      else if (node.kind == NodeKind::Apply)
        fixed(node.function, node.direction);
      else
        free(node.number, areFree);
    }
  };

  fixed(kernel.kind, kernel.sizes.size(), kernel.numSummed,
        kernel.stores.size(), kernel.guard.value_or(-1), order.takesRange,
        order.vectorLoop.value_or(-1), order.tileLoop.value_or(-1),
        order.unrollsSum, order.masksLastStage);
  for (auto [size, block, widths] :
       llvm::zip(kernel.sizes, order.blocks, order.widths)) {
    free(size);
    free(block, !block.is(0));
    fixed(widths.size());
    for (int64_t width : widths)
      fixed(width);
  }
  free(order.superblock, !order.superblock.is(0));
  for (size_t loop : order.parallel)
    fixed(loop);
  visitNodes(kernel.nodes, true);
  visitNodes(kernel.combiner, false);
  for (const KernelStore &store : kernel.stores) {
    fixed(store.value, store.initial, store.combined);
    visitPlace(store.place);
  }
}

} // namespace statelift::engine
