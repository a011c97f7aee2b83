#include "SavedModel/VariableNodes.h"

#include "Dialect/TF/OpTable.h"
#include "SavedModel/Legacy/References.h"
#include "SavedModel/Protos.h"
#include "Support/Fail.h"

namespace statelift {

bool declaresVariable(const proto::Node &node) {
  return node.op() == "VarHandleOp" || References::declaresOne(node);
}

SharedName sharedNameOf(const proto::Node &node, StringRef function) {
  const std::string &name = attributeOf(node, "shared_name").s();
  if (References::declaresOne(node))
    return {node, SharedName::Kind::Reference,
            name.empty() ? node.name() : name};
  if (name.empty() || name == tf::kAnonymousName)
    return {node, SharedName::Kind::Unshared, text(function, ":", node.name())};
  return {node, SharedName::Kind::Resource, name};
}

void nameVariables(proto::Graph &graph, SharedNames &names) {
  forEachNode(graph, [&](proto::Node &node, StringRef function) {
    if (!declaresVariable(node))
      return;
    SharedName shared = sharedNameOf(node, function);
    // What a node that is left as it is comes to be called. A handle with no
    // shared_name is then known by its location.
    std::string plain = shared.kind == SharedName::Kind::Resource
                            ? inContainerOf(node, shared.name)
                            : shared.name;
    if (const std::string &name = names.nameOf(shared, plain); name != plain)
      setSharedName(node, name);
  });
}

} // namespace statelift
