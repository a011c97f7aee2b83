#include "Engine/Plan/Kernel.h"

namespace statelift::engine {

void Offset::add(const Offset &other, Size factor) {
  constant += factor * other.constant;
  perLoop.resize(std::max(perLoop.size(), other.perLoop.size()));
  for (auto [own, theirs] : llvm::zip(perLoop, other.perLoop))
    own += factor * theirs;
  for (auto [node, multiple] : other.perNode)
    perNode.emplace_back(node, factor * multiple);
}

bool Offset::operator==(const Offset &other) const {
  return constant.is(other.constant) && perLoop.is(other.perLoop) &&
         llvm::equal(perNode, other.perNode, [](auto a, auto b) {
           return a.first == b.first && a.second.is(b.second);
         });
}

bool KernelNode::operator==(const KernelNode &other) const {
  return kind == other.kind && dtype == other.dtype &&
         operands == other.operands && function == other.function &&
         direction == other.direction && loops == other.loops &&
         number.is(other.number) && place == other.place;
}

uint64_t Kernel::irregularLoops(const Offset &offset) const {
  uint64_t loops = 0;
  for (auto [node, factor] : offset.perNode)
    loops |= nodes[node].loops;
  return loops;
}

bool Kernel::canOverwrite(unsigned buffer) const {
  return kind == Kind::Map && llvm::all_of(nodes, [&](const KernelNode &node) {
           return node.kind != KernelNode::Kind::Load ||
                  node.place.buffer != buffer ||
                  node.place.offset == stores[0].place.offset;
         });
}

SmallVector<Offset *> Kernel::offsets() {
  SmallVector<Offset *> offsets;
  for (KernelNode &node : nodes)
    offsets.push_back(&node.place.offset);
  for (KernelStore &store : stores)
    offsets.push_back(&store.place.offset);
  return offsets;
}

void Kernel::dropStore(unsigned store) {
  stores.erase(stores.begin() + store);
  buffers.erase(buffers.begin() + store);
  for (KernelStore &other : stores)
    other.place.buffer -= other.place.buffer > store;
  for (KernelNode &node : nodes)
    node.place.buffer -= node.place.buffer > store;
}

void Kernel::simplify() {
  SmallVector<Offset *> offsets = this->offsets();
  for (Offset *offset : offsets)
    offset->perLoop.resize(sizes.size());

  auto erase = [&](size_t loop) {
    numSummed -= loop >= numParallel();
    sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(loop));
    for (Offset *offset : offsets)
      offset->perLoop.erase(offset->perLoop.begin() + loop);
  };
  for (size_t loop = sizes.size(); loop-- > 0;) {
    size_t inner = loop + 1;
    bool runsOn = inner < sizes.size() && inner != numParallel() &&
                  llvm::all_of(
                      offsets,
                      [&](const Offset *offset) {
                        return offset->perLoop[loop].is(offset->perLoop[inner] *
                                                        sizes[inner]);
                      });
    if (runsOn)
      sizes[inner] *= sizes[loop];
    if (runsOn || sizes[loop].is(1))
      erase(loop);
  }
  findVariation();
}

void Kernel::findVariation() {
  for (KernelNode &node : nodes) {
    node.loops = irregularLoops(node.place.offset);
    for (auto [loop, stride] : llvm::enumerate(node.place.offset.perLoop))
      node.loops |= uint64_t{!stride.is(0)} << loop;
    for (NodeId operand : node.operands)
      node.loops |= nodes[operand].loops;
  }
}

} // namespace statelift::engine
