// The one notion of what an op does to state, with all the ops that it runs.
#pragma once

#include "Analysis/OpEffects.h"
#include "Analysis/ResourceAliases.h"

namespace statelift {

struct Effects {
  /// The null resource is an unknown one.
  llvm::SmallMapVector<Resource, Access, 2> accesses;
  /// An op that may do anything, if there is one.
  Operation *unknown = nullptr;
  /// A tf.Assert, if there is one. It keeps its order as an unknown op does.
  Operation *assertion = nullptr;
  /// Dropping the op could hide an error.
  bool mayFail = false;

  void add(Resource resource, Access access);
  void add(const Effects &other);

  /// The op, if any, that keeps its order with all other effects.
  Operation *barrier() const { return unknown ? unknown : assertion; }
  bool ordersNothing() const { return accesses.empty() && !barrier(); }
};

/// The effects of each op of a module, in terms of its function's resources.
class EffectAnalysis {
public:
  explicit EffectAnalysis(ModuleOp module);

  /// `op` must have been in the module when this was built.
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
