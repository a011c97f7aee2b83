#include "Engine/Plan/Kernel.h"

#include "Dialect/StableHLO/Ops.h"
#include "Support/Attributes.h"
#include "Support/Fail.h"

namespace statelift::engine {
namespace {

void describe(llvm::raw_ostream &os, const Place &place) {
  os << text('@', place.buffer, '+', place.offset.constant,
             place.offset.perLoop);
  for (auto [node, factor] : place.offset.perNode)
    os << '+' << factor << '%' << node;
}

void describe(llvm::raw_ostream &os, Operation *op) {
  // Attributes and types are unique, so their addresses identify them.
  os << op->getName() << op->getAttrDictionary().getAsOpaquePointer();
}

void describe(llvm::raw_ostream &os, Region &combiner) {
  DenseMap<Value, size_t> numbers;
  for (Value argument : combiner.getArguments())
    numbers.try_emplace(argument, numbers.size());
  for (Operation &op : combiner.front()) {
    describe(os, &op);
    for (Value operand : op.getOperands())
      os << '%' << numbers.at(operand)
         << operand.getType().getAsOpaquePointer();
    for (Value result : op.getResults())
      numbers.try_emplace(result, numbers.size());
  }
}

} // namespace

void Offset::add(const Offset &other, int64_t factor) {
  constant += factor * other.constant;
  perLoop.resize(std::max(perLoop.size(), other.perLoop.size()));
  for (auto [own, theirs] : llvm::zip(perLoop, other.perLoop))
    own += factor * theirs;
  for (auto [node, multiple] : other.perNode)
    perNode.emplace_back(node, factor * multiple);
}

bool Offset::operator==(const Offset &other) const {
  return constant == other.constant && perLoop == other.perLoop &&
         perNode == other.perNode;
}

uint64_t Kernel::loopsOf(const Offset &offset) const {
  uint64_t loops = 0;
  for (auto [loop, stride] : llvm::enumerate(offset.perLoop))
    loops |= uint64_t{stride != 0} << loop;
  for (auto [node, factor] : offset.perNode)
    loops |= nodes[node].loops;
  return loops;
}

bool Kernel::canOverwrite(unsigned buffer) const {
  return kind == Kind::Map && llvm::all_of(nodes, [&](const KernelNode &node) {
           return node.kind != KernelNode::Kind::Load ||
                  node.place.buffer != buffer ||
                  (node.place.offset == stores[0].place.offset &&
                   sizeOf(node.dtype) == sizeOf(nodes[stores[0].value].dtype));
         });
}

std::string Kernel::key() const {
  std::string key =
      text(static_cast<int>(kind), sizes, numSummed, '?', guard.value_or(-1));
  llvm::raw_string_ostream os(key);
  for (const KernelNode &node : nodes) {
    os << text(';', static_cast<int>(node.kind), node.dtype, '<', node.limit,
               '=', node.constant.getAsOpaquePointer());
    describe(os, node.place);
    for (NodeId operand : node.operands)
      os << '%' << operand;
    if (node.op)
      describe(os, node.op);
  }
  for (const KernelStore &store : stores) {
    os << ';' << store.value << ',' << store.initial;
    describe(os, store.place);
  }
  if (combiner)
    describe(os, *combiner);
  return key;
}

void Kernel::simplify() {
  SmallVector<Offset *> offsets;
  for (KernelNode &node : nodes)
    offsets.push_back(&node.place.offset);
  for (KernelStore &store : stores)
    offsets.push_back(&store.place.offset);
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
                        return offset->perLoop[loop] ==
                               offset->perLoop[inner] * sizes[inner];
                      });
    if (runsOn)
      sizes[inner] *= sizes[loop];
    if (runsOn || sizes[loop] == 1)
      erase(loop);
  }

  for (KernelNode &node : nodes) {
    node.loops = loopsOf(node.place.offset);
    for (NodeId operand : node.operands)
      node.loops |= nodes[operand].loops;
  }
}

} // namespace statelift::engine
