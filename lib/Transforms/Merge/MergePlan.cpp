// A block is planned as a whole against an index of where each resource is
// accessed, so that no query has to scan the ops between an access and its
// execute op.

#include "Transforms/Merge/MergePlan.h"

#include "Dialect/Device/Ops.h"
#include "Dialect/Statelift/Marks.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/ControlFlow.h"

#include <set>

namespace statelift {
namespace {

/// The positions in a block at which each resource is accessed.
class AccessIndex {
public:
  AccessIndex(Block &block, const EffectAnalysis &analysis) {
    for (auto [position, op] : llvm::enumerate(block)) {
      positions[&op] = position;
      const Effects &effects = analysis.of(&op);
      for (auto [resource, access] : effects.accesses)
        add(resource, access, &op);
      // An op of unknown effects may write any variable. An execute op is a
      // barrier only because of its checks, which touch none.
      if (effects.barrier() && !isa<ExecuteOp>(op))
        add(Resource(), Access::Write, &op);
    }
  }

  void add(Resource resource, Access access, Operation *op) {
    for (Sites *sites : {&byResource[resource], &ofAny}) {
      sites->accesses.insert(positions.at(op));
      if (access == Access::Write)
        sites->writes.insert(positions.at(op));
    }
  }

  /// Whether a read may move down to `to`.
  bool canSink(const Resources &resources, Operation *read,
               Operation *to) const {
    return isClear(resources, &Sites::writes, positions.at(read) + 1,
                   positions.at(to) + 1);
  }

  /// Whether a write may move up to `to`.
  bool canHoist(const Resources &resources, Operation *write,
                Operation *to) const {
    return isClear(resources, &Sites::accesses, positions.at(to),
                   positions.at(write));
  }

private:
  using Positions = std::set<size_t>;
  struct Sites {
    Positions accesses;
    Positions writes;
  };

  /// Whether no access of this `kind` to any of `resources` lies in [begin,
  /// end).
  bool isClear(Resources resources, Positions Sites::*kind, size_t begin,
               size_t end) const {
    auto isClearIn = [&](const Sites &sites) {
      auto first = (sites.*kind).lower_bound(begin);
      return first == (sites.*kind).end() || *first >= end;
    };
    if (!resources.insert(Resource()))
      return isClearIn(ofAny);
    return llvm::all_of(resources, [&](Resource resource) {
      auto found = byResource.find(resource);
      return found == byResource.end() || isClearIn(found->second);
    });
  }

  DenseMap<Operation *, size_t> positions;
  DenseMap<Resource, Sites> byResource;
  Sites ofAny;
};

/// Returns the assignment in the anchor's block that is the only use of
/// `result`, or null.
tf::AssignVariableOp soleAssignment(Value result, Operation *anchor) {
  while (result.hasOneUse() && result.getDefiningOp() != anchor &&
         isa<device::ReturnOp>(*result.user_begin()))
    result = resultFor(*result.use_begin());
  if (!result.hasOneUse() || result.user_begin()->hasAttr(kHostReason) ||
      result.user_begin()->getBlock() != anchor->getBlock())
    return nullptr;
  return dyn_cast<tf::AssignVariableOp>(*result.user_begin());
}

bool isOnDeviceOf(Value handle, const Merge &merge) {
  // The engine has only one device, and a replica's variables are on that
  // replica's device.
  if (isa<ExecuteOp>(merge.execute) ||
      isa<device::ReplicateOp>(merge.anchor->getParentOp()))
    return true;
  Attribute device;
  if (Operation *op = handle.getDefiningOp())
    device = op->getAttr("device");
  else if (auto function =
               dyn_cast<func::FuncOp>(handle.getParentBlock()->getParentOp()))
    device = function.getArgAttr(cast<BlockArgument>(handle).getArgNumber(),
                                 "tf.device");
  return device == merge.execute->getParentOp()->getAttr("device");
}

/// Returns the reads that feed an execute op and the assignments of its
/// results, paired by variable.
SmallVector<MergedVariable> findCandidates(const Merge &merge,
                                           const ResourceAliases &aliases) {
  struct Group {
    MergedVariable variable;
    Value handle;
    /// The variable feeds two operands or stores two results, and so is not
    /// merged.
    bool isRepeated = false;
  };
  MapVector<Resource, Group> groups;
  auto groupOf = [&](Value handle) -> Group & {
    Resource first = aliases.resourcesOf(handle).front();
    Group &group = groups[first ? first : Resource(handle)];
    group.isRepeated |=
        group.handle && !aliases.mustAlias(group.handle, handle);
    group.handle = handle;
    return group;
  };
  for (auto [index, operand] : llvm::enumerate(merge.execute->getOperands())) {
    auto read = operand.getDefiningOp<tf::ReadVariableOp>();
    if (!read || read->hasAttr(kHostReason) ||
        read->getBlock() != merge.anchor->getBlock() ||
        !isOnDeviceOf(read.getResource(), merge))
      continue;
    Group &group = groupOf(read.getResource());
    group.isRepeated |= std::exchange(group.variable.read, read) != nullptr;
    group.variable.operand = index;
  }
  for (auto [index, result] : llvm::enumerate(merge.execute->getResults())) {
    if (tf::AssignVariableOp assign = soleAssignment(result, merge.anchor)) {
      Group &group = groupOf(assign.getResource());
      group.isRepeated |=
          std::exchange(group.variable.assign, assign) != nullptr;
      group.variable.result = index;
    }
  }
  SmallVector<MergedVariable> candidates;
  for (const Group &group : llvm::make_second_range(groups))
    if (!group.isRepeated)
      candidates.push_back(group.variable);
  return candidates;
}

bool isDefinedBefore(Value value, Operation *op) {
  Operation *definition = value.getDefiningOp();
  return !definition || definition->getBlock() != op->getBlock() ||
         definition->isBeforeInBlock(op);
}

void plan(Merge &merge, AccessIndex &index, const ResourceAliases &aliases) {
  for (MergedVariable variable : findCandidates(merge, aliases)) {
    auto &[read, operand, assign, result] = variable;
    Value handle = read ? read.getResource() : assign.getResource();
    Resources resources = aliases.resourcesOf(handle);
    if (read ? !index.canSink(resources, read, merge.anchor)
             : !isa<ExecuteOp>(merge.execute) ||
                   !isDefinedBefore(handle, merge.anchor))
      continue;
    if (assign && !index.canHoist(resources, assign, merge.anchor))
      assign = nullptr;
    if (!read && !assign)
      continue;
    // Later merges must not cross the access in its new place.
    for (Resource resource : resources)
      index.add(resource, assign ? Access::Write : Access::Read, merge.anchor);
    merge.variables.push_back(variable);
  }
}

} // namespace

Operation *anchorOf(Operation *execute) {
  if (isa<ExecuteOp>(execute))
    return execute;
  auto launch = dyn_cast<device::LaunchOp>(execute->getParentOp());
  if (!launch || !llvm::hasNItems(*execute->getBlock(), 2))
    return nullptr;
  Operation *parent = launch->getParentOp();
  return isa<device::ParallelExecuteOp>(parent) ? parent : launch;
}

Value resultFor(OpOperand &use) {
  Region *region = use.getOwner()->getParentRegion();
  unsigned index = use.getOperandNumber();
  for (Region &earlier : region->getParentOp()->getRegions().take_front(
           region->getRegionNumber()))
    index += tf::yieldedBy(earlier).size();
  return region->getParentOp()->getResult(index);
}

void planMerges(Block &block, MutableArrayRef<Merge> merges,
                const EffectAnalysis &effects) {
  AccessIndex index(block, effects);
  for (Merge &merge : merges)
    plan(merge, index, effects.aliases);
}

} // namespace statelift
