// A graph's nodes and edges, before they become ops.
#pragma once

#include "IR/Mlir.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "llvm/ADT/StringSet.h"

namespace statelift {

using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;
using NodeList = std::vector<const proto::Node *>;

/// One end of an edge. A function spells it `node:port:index` or `argument`,
/// the main graph `node:index` or `node`, and both spell control `^node`.
struct Edge {
  /// Throws Error if `source` is malformed.
  explicit Edge(StringRef source);

  /// One spelling for each tensor, by which it is fed.
  std::string key() const;

  StringRef node;
  StringRef port;
  unsigned index = 0;
  bool isControl = false;
};

/// The node's op, without the prefix of the control-flow ops that pass a
/// TensorFlow 1 variable along.
StringRef kindOf(const proto::Node &node);

/// Nodes by name.
class Graph {
public:
  explicit Graph(const Nodes &nodes);

  const proto::Node *find(StringRef name) const;
  /// The node at the end of an edge, or null.
  const proto::Node *sourceOf(StringRef edge) const;

  /// The nodes at the ends of `targets`, and those that they depend on through
  /// nodes that `passes`, if it is given. Missing nodes are left out.
  NodeList
  ancestorsOf(ArrayRef<std::string> targets,
              function_ref<bool(const proto::Node &)> passes = nullptr) const;

  /// The nodes that the edges `targets` need, each after its inputs and
  /// otherwise in the order of the file. Tensors whose key is in `fed` need
  /// nothing, and no node waits for a NextIteration. Throws Error on any other
  /// cycle, or a missing node.
  NodeList schedule(ArrayRef<std::string> targets,
                    const llvm::StringSet<> &fed) const;

private:
  const Nodes &nodes;
  StringMap<int> indexOf;
};

} // namespace statelift
