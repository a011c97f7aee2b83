// The ops that spread a program over the cores and replicas of a TPU, or ask
// where it runs.

#include "Base/Limits.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Returns how many parts each axis of `x` is cut into, for `cores` cores. It
/// is empty if each core holds the whole.
Shape partsPerAxis(Node &n, const Expr &x, int64_t cores) {
  if (n.name().ends_with("V2")) {
    Shape parts = n.intsAttr("partition_dims");
    require(parts.empty() ||
                (std::ssize(parts) == x.rank() && Sizes(parts).product() > 0),
            "its partition_dims ", parts, " do not fit the shape ", x.sizes());
    return parts;
  }
  int64_t axis = n.intAttr("partition_dim");
  if (axis == -1)
    return {};
  Shape parts(x.rank(), 1);
  parts[x.axis(axis)] = cores;
  return parts;
}

void requireCores(Dims parts, int64_t cores) {
  require(numElements(parts) == cores, "it cuts a tensor into ",
          numElements(parts), " parts, but has ", cores);
}

/// The cores' parts are in row-major order.
Expr joinParts(Node &n) {
  requireAlike(n, llvm::to_vector(llvm::seq(n.numInputs())));
  bool isPacked = n.flag("is_packed");
  Shape parts = partsPerAxis(n, n[0], n.numInputs());
  if (parts.empty())
    return n[0];
  if (!isPacked)
    requireCores(parts, n.numInputs());
  Exprs blocks = n.inputs();
  for (int64_t axis : llvm::reverse(llvm::seq(n[0].rank()))) {
    // A packed input is the part that every core holds.
    if (isPacked) {
      require(parts[axis] <= kMaxLoweredOps, "it has too many parts");
      blocks.assign(parts[axis], Expr(blocks[0]));
    }
    Exprs joined;
    for (ArrayRef<Expr> rest = blocks; !rest.empty();
         rest = rest.drop_front(parts[axis]))
      joined.push_back(concat(rest.take_front(parts[axis]), axis));
    blocks = joined;
  }
  return blocks[0];
}

Exprs cutIntoParts(Node &n) {
  Shape parts = partsPerAxis(n, n[0], n.numResults());
  if (parts.empty())
    return Exprs(n.numResults(), n[0]);
  requireCores(parts, n.numResults());
  Exprs blocks{n[0]};
  for (int64_t axis : llvm::seq(n[0].rank())) {
    Size length = n[0].extent(axis) / parts[axis];
    require(length * parts[axis] == n[0].extent(axis), "axis ", axis, " of ",
            n[0].sizes(), " cannot be cut into ", parts[axis], " equal parts");
    for (const Expr &block : std::exchange(blocks, {}))
      for (int64_t part : llvm::seq(parts[axis]))
        blocks.push_back(
            sliceAxis(block, axis, part * length, (part + 1) * length));
  }
  return blocks;
}

/// If the CPU is not in the list, the index is the list's length.
Expr deviceIndex(Node &n) {
  std::vector<std::string> names = n.stringsAttr("device_names");
  return n.emit.number(llvm::find(names, "CPU") - names.begin());
}

} // namespace

void addDeviceRules(RuleTable &ops) {
  ops.add("DeviceIndex", deviceIndex);
  ops.add("TPUPartitionedInput TPUPartitionedInputV2", Trait::OnlyMovesElements,
          joinParts);
  ops.add("TPUPartitionedOutput TPUPartitionedOutputV2",
          Trait::OnlyMovesElements, cutIntoParts);
  ops.addRemovedByPasses("AllToAll CollectivePermute CrossReplicaSum "
                         "XlaAllReduce XlaReduceScatter XlaReplicaId");
}

} // namespace statelift::lowering
