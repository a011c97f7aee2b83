#pragma once

#include "Analysis/ResourceAliases.h"
#include "Transforms/Lifting/VariableUses.h"

namespace statelift {

/// Which of the handles that a cluster captures are safe to lift on their own.
class Captures {
public:
  /// Also has the cluster use one handle for each variable.
  Captures(Operation *cluster, const ResourceAliases &aliases);

  /// Adds an obstacle to each variable that may be reached by another handle.
  void findConflicts(Operation *cluster, const CallGraph &calls,
                     VariableUses &uses) const;

private:
  /// The named and the unknown handles that the cluster and its callees make.
  DenseMap<Resource, Location> handlesMadeIn(Operation *cluster,
                                             const CallGraph &calls) const;

  DenseMap<Value, Resources> resourcesOf;
};

} // namespace statelift
