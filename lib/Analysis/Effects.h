// What an op does to state, including all the ops that it runs through regions
// and calls. Every pass that reorders or overlaps ops relies on this.
#pragma once

#include "Analysis/OpEffects.h"
#include "Analysis/ResourceAliases.h"

namespace statelift {

struct Effects {
  /// The access to each resource. The null key stands for an unknown resource.
  llvm::SmallMapVector<Resource, Access, 2> accesses;
  /// An op of unknown effects among those summarized here, or null.
  Operation *unknown = nullptr;
  /// An assertion among those summarized here, or null. It keeps its order as
  /// an op of unknown effects does.
  Operation *assertion = nullptr;
  /// Dropping the op could hide an error.
  bool mayFail = false;

  void add(Resource resource, Access access);
  void add(const Effects &other);

  /// Returns an op that keeps its order with all other effects, or null.
  Operation *barrier() const { return unknown ? unknown : assertion; }
  bool ordersNothing() const { return accesses.empty() && !barrier(); }
};

/// The effects of each op of a module, in terms of its function's resources.
class EffectAnalysis {
public:
  explicit EffectAnalysis(ModuleOp module);

  /// `op` must have been in the module when the analysis was built.
  const Effects &of(Operation *op) const;

  ResourceAliases aliases;

private:
  Effects compute(Operation *op);
  Effects ofCallees(Operation *op, ArrayRef<FlatSymbolRefAttr> functions);
  Effects ofExecute(Operation *op);
  void addAccesses(Effects &effects, Value handle, Access access) const;

  DenseMap<Operation *, Effects> all;
};

} // namespace statelift
