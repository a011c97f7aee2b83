#pragma once

#include "Analysis/ResourceAliases.h"
#include "Transforms/Lifting/VariableUses.h"

namespace statelift {

/// Decides which of the handles that a cluster captures can be lifted
/// independently of all other handles.
class Captures {
public:
  /// Also rewrites the cluster to use a single handle for each variable.
  Captures(Operation *cluster, const ResourceAliases &aliases);

  /// Adds an obstacle to each variable that may be reached by another handle.
  void findConflicts(Operation *cluster, const CallGraph &calls,
                     VariableUses &uses) const;

private:
  /// Returns the named and the unknown resources whose handles the cluster or
  /// its callees make, each with the place where that happens.
  DenseMap<Resource, Location> handlesMadeIn(Operation *cluster,
                                             const CallGraph &calls) const;

  DenseMap<Value, Resources> resourcesOf;
};

} // namespace statelift
