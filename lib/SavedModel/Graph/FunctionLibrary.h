#pragma once

#include "SavedModel/Graph/Graph.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/SetVector.h"

namespace statelift {

/// Returns the name of the function that a call node runs, or "" if the node is
/// not a call.
StringRef calleeOf(const proto::Node &call);

/// The functions of a graph. Every function throws Error.
class FunctionLibrary {
public:
  explicit FunctionLibrary(const proto::Graph::Library &library);

  const proto::Function &get(StringRef name) const;
  FunctionType typeOf(MLIRContext *context, StringRef name) const;

  /// Returns the nodes of a function and of every function that it reaches. A
  /// missing function contributes no nodes, and is not an error here.
  NodeList nodesReachedBy(StringRef function) const;
  /// Returns the nodes of every function that `callers` reach.
  NodeList nodesReachedBy(const NodeList &callers) const;
  /// Counts the references to each function from `callers`, and from the nodes
  /// that they reach.
  StringMap<int> countReferences(const NodeList &callers) const;

private:
  NodeList nodesOfAll(llvm::SetVector<StringRef> names) const;

  StringMap<const proto::Function *> functions;
};

} // namespace statelift
