#include "Analysis/EffectOrder.h"

#include "Analysis/ForeignOps.h"
#include "Dialect/Executor/Ops.h"

namespace statelift {
namespace {

using Ops = SmallVector<Operation *>;

/// The latest accesses to each resource, during a walk through a block.
class History {
public:
  /// Appends to `before` the earlier ops that an access to `resource` must
  /// follow.
  void collect(Resource resource, Access access, Ops &before) const {
    if (!resource)
      return collectForUnknown(access, before);
    bool isolated = isIsolated(resource);
    Latest latest = (isolated ? ofIsolated : ofKnown).lookup(resource);
    size_t count = before.size();
    if (access == Access::Write) {
      before.append(latest.reads);
      if (!isolated)
        llvm::append_range(
            before, ArrayRef(ofUnknown.reads).drop_front(latest.unknownReads));
    }
    Operation *write =
        latest.write || isolated ? latest.write : ofUnknown.write;
    if (before.size() == count && write)
      before.push_back(write);
  }

  void collectIsolated(Ops &before) const {
    for (Resource resource : llvm::make_first_range(ofIsolated))
      collect(resource, Access::Write, before);
  }

  void record(Resource resource, Access access, Operation *op) {
    if (!resource && access == Access::Write) {
      ofKnown.clear();
      ofUnknown = {.write = op};
      return;
    }
    Latest &latest = !resource              ? ofUnknown
                     : isIsolated(resource) ? ofIsolated[resource]
                                            : ofKnown[resource];
    if (access == Access::Write)
      latest = {.write = op, .unknownReads = ofUnknown.reads.size()};
    else
      latest.reads.push_back(op);
  }

private:
  struct Latest {
    Operation *write = nullptr;
    /// The reads since `write`.
    Ops reads;
    /// How many of the reads of unknown resources came before `write`.
    size_t unknownReads = 0;
  };

  static bool isIsolated(Resource resource) {
    auto state = dyn_cast<Attribute>(resource);
    return state && isIsolatedState(state);
  }

  void collectForUnknown(Access access, Ops &before) const {
    size_t count = before.size();
    size_t followed = 0;
    for (const Latest &latest : llvm::make_second_range(ofKnown)) {
      followed = std::max(followed, latest.unknownReads);
      if (access == Access::Write && !latest.reads.empty())
        before.append(latest.reads);
      else if (latest.write)
        before.push_back(latest.write);
    }
    if (access == Access::Write)
      llvm::append_range(before,
                         ArrayRef(ofUnknown.reads).drop_front(followed));
    if (before.size() == count && ofUnknown.write)
      before.push_back(ofUnknown.write);
  }

  MapVector<Resource, Latest> ofKnown;
  MapVector<Resource, Latest> ofIsolated;
  Latest ofUnknown;
};

} // namespace

EffectOrder::EffectOrder(Block &block, const EffectAnalysis &analysis) {
  History history;
  for (Operation &op : block) {
    Effects effects = analysis.of(&op);
    // A barrier is ordered like a write to an unknown resource. So is the end
    // of an island or a graph, which waits for all the ops inside.
    if (effects.barrier() || isa<executor::YieldOp, executor::FetchOp>(op))
      effects.add(Resource(), Access::Write);

    Ops before;
    for (auto [resource, access] : effects.accesses)
      history.collect(resource, access, before);
    if (isa<executor::FetchOp>(op))
      history.collectIsolated(before);
    for (auto [resource, access] : effects.accesses)
      history.record(resource, access, &op);

    llvm::sort(before, [](Operation *a, Operation *b) {
      return a != b && a->isBeforeInBlock(b);
    });
    before.erase(llvm::unique(before), before.end());
    if (!before.empty())
      predecessors[&op] = std::move(before);
  }
}

ArrayRef<Operation *> EffectOrder::predecessorsOf(Operation *op) const {
  auto found = predecessors.find(op);
  return found == predecessors.end() ? ArrayRef<Operation *>() : found->second;
}

} // namespace statelift
