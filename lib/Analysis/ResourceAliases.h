// The one notion of which state a handle refers to.
#pragma once

#include "Analysis/HandleFlow.h"
#include "llvm/ADT/PointerUnion.h"

namespace statelift {

/// A piece of state. An attribute stands for one that is found by name, a value
/// for a function's argument or for what an op allocates. Null stands for an
/// unknown one, which may be any.
using Resource = llvm::PointerUnion<Attribute, Value>;
using Resources = llvm::SmallSetVector<Resource, 2>;

/// What a handle made by `op` refers to. Empty if `op` is no allocation.
Resources allocatedBy(Operation *op);
/// Whether each run of the op that allocates `resource` makes a new one.
bool isFresh(Resource resource);
/// The function's argument that `resource` stands for, or null.
BlockArgument argumentOf(Resource resource);

/// The name by which a variable or a table is found, or "".
StringRef sharedNameOf(Resource resource);

/// Which resources each handle in a module may refer to. Two handles may alias
/// if they have one in common, and must if it is all that they have.
///
/// A function's arguments are distinct from each other and from named
/// resources, unless `tf._resource_arg_unique_id` or some caller says
/// otherwise.
class ResourceAliases {
public:
  explicit ResourceAliases(ModuleOp module);

  /// `handle` must have been in the module when this was built.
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
