// A graph's nodes and edges, before they become ops.
#pragma once

#include "IR/Mlir.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "llvm/ADT/StringSet.h"

namespace statelift {

using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;
using NodeList = std::vector<const proto::Node *>;

/// The source of an edge. A function spells it `node:port:index` or `argument`,
/// and the main graph `node:index` or `node`. Both spell a control edge
/// `^node`.
struct Edge {
  /// Throws Error if `source` is malformed.
  explicit Edge(StringRef source);

  /// Returns the tensor's canonical name, by which feeds are looked up.
  std::string key() const;

  StringRef node;
  StringRef port;
  unsigned index = 0;
  bool isControl = false;
};

/// Returns the node's op, without the "Ref" prefix of the control-flow ops that
/// forward a TensorFlow 1 variable.
StringRef baseOpOf(const proto::Node &node);

/// An index of a graph's nodes by name.
class Graph {
public:
  explicit Graph(const Nodes &nodes);

  const proto::Node *find(StringRef name) const;
  /// Returns the node that an edge comes from, or null if there is none.
  const proto::Node *sourceOf(StringRef edge) const;

  /// Returns the source nodes of the edges `targets`, and all that they depend
  /// on. If `passes` is given, the search follows the inputs only of nodes for
  /// which it is true. Missing nodes are left out.
  NodeList
  ancestorsOf(ArrayRef<std::string> targets,
              function_ref<bool(const proto::Node &)> passes = nullptr) const;

  /// Returns the nodes that the edges `targets` need, in topological order,
  /// with ties in the order of the file. The search stops at tensors whose key
  /// is in `fed`. Edges from a NextIteration are back edges, and impose no
  /// order. Throws Error on any other cycle, or on a missing node.
  NodeList schedule(ArrayRef<std::string> targets,
                    const llvm::StringSet<> &fed) const;

private:
  const Nodes &nodes;
  StringMap<int> indexOf;
};

} // namespace statelift
