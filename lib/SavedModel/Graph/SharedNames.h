// TensorFlow finds a variable or a table by its container and its shared_name.
// We give each one name in place of the two.
#pragma once

#include "SavedModel/Graph/Graph.h"

#include <map>

namespace statelift {

struct SharedName {
  /// Variables and tables that are of different kinds are never one.
  enum class Kind : uint8_t { Resource, Reference, Unshared };

  /// `name` in the node's container.
  SharedName(const proto::Node &node, Kind kind, std::string name);
  auto operator<=>(const SharedName &) const = default;

  Kind kind;
  std::string container, name;
};

/// `name`, after the node's container if it has one.
std::string inContainerOf(const proto::Node &node, StringRef name);

class SharedNames {
public:
  /// Keeps a name from being given to anything.
  void reserve(StringRef name) { taken.insert(name); }
  /// The name that `shared` was first given, which is `wanted` if that was
  /// free.
  const std::string &nameOf(const SharedName &shared, StringRef wanted);

private:
  std::map<SharedName, std::string> names;
  llvm::StringSet<> taken;
  int numClashes = 0;
};

/// Makes `name` all that identifies what the node declares.
void setSharedName(proto::Node &node, const std::string &name);

/// Visits the nodes of a graph and of its functions. The main graph's name is
/// "".
void forEachNode(proto::Graph &graph,
                 function_ref<void(proto::Node &, StringRef function)> visit);

} // namespace statelift
