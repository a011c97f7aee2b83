#pragma once

#include "SavedModel/Graph/Graph.h"
#include "llvm/ADT/SetVector.h"

namespace statelift {

/// The function that a call runs. "" for a node that is no call.
StringRef calleeOf(const proto::Node &call);

/// The functions of a graph. Every function throws Error.
class FunctionLibrary {
public:
  explicit FunctionLibrary(const proto::Graph::Library &library);

  const proto::Function &get(StringRef name) const;
  FunctionType typeOf(MLIRContext *context, StringRef name) const;

  /// The nodes of a function, and of all that it refers to. These two throw
  /// nothing: a missing function has no nodes.
  NodeList nodesReachedBy(StringRef function) const;
  /// The same for the functions that `callers` refer to.
  NodeList nodesReachedBy(const NodeList &callers) const;
  /// How often `callers`, and the nodes that they reach, name each function.
  StringMap<int> countReferences(const NodeList &callers) const;

private:
  NodeList nodesOfAll(llvm::SetVector<StringRef> names) const;

  StringMap<const proto::Function *> functions;
};

} // namespace statelift
