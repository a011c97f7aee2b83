// The alias analysis: which state each handle may refer to.
#pragma once

#include "Analysis/HandleFlow.h"
#include "llvm/ADT/PointerUnion.h"

namespace statelift {

/// Identifies a piece of state. An attribute identifies a resource that is
/// found by name. A value identifies a function's argument, or a resource that
/// an op allocates. Null means an unknown resource, which may be any other.
using Resource = llvm::PointerUnion<Attribute, Value>;
using Resources = llvm::SmallSetVector<Resource, 2>;

/// Returns the resources that a handle made by `op` refers to. The set is empty
/// if `op` allocates nothing.
Resources allocatedBy(Operation *op);
/// Whether each run of the op that allocates `resource` makes a new one.
bool isFresh(Resource resource);
/// Returns the function argument that `resource` is, or null.
BlockArgument argumentOf(Resource resource);

/// Returns the shared name of a variable or a table, or an empty string.
StringRef sharedNameOf(Resource resource);

/// Finds which resources each handle in a module may refer to. Two handles may
/// alias if they have a resource in common, and must alias if that is the only
/// resource of both.
///
/// A function's arguments are distinct from each other and from named
/// resources, unless `tf._resource_arg_unique_id` or some caller says
/// otherwise.
class ResourceAliases {
public:
  explicit ResourceAliases(ModuleOp module);

  /// `handle` must have been in the module when the analysis was built.
  Resources resourcesOf(Value handle) const;
  bool mustAlias(Value a, Value b) const;

  CallGraph calls;
  CalleeFlows callees;

private:
  SmallVector<Value, 1> originsOf(Value handle) const;
  void findArgumentResources(func::FuncOp function);
  void findSharedNames(func::FuncOp function);
  bool bindArguments(Operation *op);

  DenseMap<Operation *, HandleFlow> flows;
  DenseMap<Value, Resources> arguments;
  /// For each named resource, the function that allocates it, or null if
  /// several do.
  DenseMap<Resource, Operation *> namedIn;
};

} // namespace statelift
