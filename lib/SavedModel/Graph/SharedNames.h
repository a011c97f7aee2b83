// TensorFlow identifies a variable or a table by its container and its
// shared_name. We replace each such pair with a single unique name.
#pragma once

#include "SavedModel/Graph/Graph.h"

#include <map>

namespace statelift {

struct SharedName {
  /// Resources of different kinds are distinct, even if their names are equal.
  enum class Kind : uint8_t { Resource, Reference, Unshared };

  /// Takes the container from the node.
  SharedName(const proto::Node &node, Kind kind, std::string name);
  auto operator<=>(const SharedName &) const = default;

  Kind kind;
  std::string container, name;
};

/// Returns `name`, prefixed with the node's container if it has one.
std::string inContainerOf(const proto::Node &node, StringRef name);

class SharedNames {
public:
  /// Keeps `nameOf` from choosing this name.
  void reserve(StringRef name) { taken.insert(name); }
  /// Returns the unique name of `shared`. The first call chooses it: `wanted`,
  /// with a suffix if that is taken.
  const std::string &nameOf(const SharedName &shared, StringRef wanted);

private:
  std::map<SharedName, std::string> names;
  llvm::StringSet<> taken;
  int numClashes = 0;
};

/// Sets the node's shared_name and clears its container, so that `name` alone
/// identifies the resource.
void setSharedName(proto::Node &node, const std::string &name);

/// Calls `visit` on each node of a graph and of its functions, with the
/// function's name, or "" for the main graph.
void forEachNode(proto::Graph &graph,
                 function_ref<void(proto::Node &, StringRef function)> visit);

} // namespace statelift
