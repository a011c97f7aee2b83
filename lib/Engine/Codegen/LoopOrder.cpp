#include "Engine/Codegen/LoopOrder.h"

#include <bit>

namespace statelift::engine {
namespace {

using NodeKind = KernelNode::Kind;

/// The loops along which an address or the guard depends on data.
uint64_t irregularLoops(const Kernel &kernel) {
  uint64_t loops = 0;
  for (const KernelNode &node : kernel.nodes)
    if (node.kind == NodeKind::Clamp || node.kind == NodeKind::IsWithin)
      loops |= node.loops;
  return loops;
}

/// A rough count of instructions for each element, with `loop` in `lanes`
/// lanes.
double costOf(const Kernel &kernel, size_t loop, int64_t lanes) {
  double share = 1.0 / static_cast<double>(lanes);
  auto accessCost = [&](const Place &place) {
    return std::abs(place.offset.strideOf(loop)) <= 1 ? share : 1.5;
  };
  double cost = share;
  for (const KernelNode &node : kernel.nodes)
    if (node.loops != 0)
      cost += node.kind == NodeKind::Load ? accessCost(node.place) : share;

  // A reduction stores once for all that it sums, after it has folded its
  // lanes.
  double perStore = 0;
  for (const KernelStore &store : kernel.stores)
    perStore += loop < kernel.numParallel() ? accessCost(store.place)
                                            : 1 + 2 * std::log2(lanes);
  int64_t summed =
      numElements(ArrayRef(kernel.sizes).take_back(kernel.numSummed));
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

/// How many registers of partial results a kernel keeps.
int64_t numAccumulators(const Kernel &kernel, size_t loop) {
  bool isRegular = llvm::all_of(kernel.nodes, [&](const KernelNode &node) {
    return node.kind != NodeKind::Load ||
           std::abs(node.place.offset.strideOf(loop)) <= 1;
  });
  constexpr size_t kSmallBody = 8;
  if (kernel.numSummed == 0 || !isRegular || kernel.nodes.size() > kSmallBody ||
      kernel.stores.size() > 1)
    return 1;
  return loop < kernel.numParallel() ? 8 : 4;
}

} // namespace

LoopOrder::LoopOrder(const Kernel &kernel, int64_t vectorBytes) {
  int64_t width = lanesPerRegister(kernel, vectorBytes);
  uint64_t irregular = irregularLoops(kernel);
  double best = std::numeric_limits<double>::infinity();
  for (size_t loop = kernel.sizes.size(); loop-- > 0;) {
    bool isSummed = loop >= kernel.numParallel();
    int64_t size = kernel.sizes[loop];
    // Lanes are folded in halves, and must be stored to different places.
    int64_t filled = std::min(
        width, isSummed ? int64_t(std::bit_floor(uint64_t(size))) : size);
    if ((irregular >> loop & 1) != 0 || filled < 2 ||
        (!isSummed && kernel.stores[0].place.offset.strideOf(loop) == 0))
      continue;
    if (double cost = costOf(kernel, loop, filled); cost < best) {
      best = cost;
      vectorLoop = loop;
      lanes = std::min(width * numAccumulators(kernel, loop), size);
      if (isSummed)
        lanes =
            static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(lanes)));
    }
  }

  auto add = [&](size_t loop, int64_t step) {
    (loop < kernel.numParallel() ? parallel : summed).push_back(loop);
    trips = llvm::SaturatingMultiply<uint32_t>(
        trips,
        std::min<int64_t>(llvm::divideCeilSigned(kernel.sizes[loop], step),
                          UINT32_MAX));
  };
  for (size_t loop = 0; loop < kernel.sizes.size(); ++loop)
    if (loop != vectorLoop)
      add(loop, 1);
  if (vectorLoop)
    add(*vectorLoop, lanes);
}

} // namespace statelift::engine
