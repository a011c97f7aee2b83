#include "SavedModel/VariableNodes.h"

#include "Dialect/TF/OpTable.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Legacy/References.h"
#include "Text/Llvm.h"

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

std::string unsavedKeyOf(const proto::Node &node, StringRef function) {
  SharedName shared = sharedNameOf(node, function);
  return shared.kind == SharedName::Kind::Resource
             ? inContainerOf(node, shared.name)
             : shared.name;
}

void nameVariables(proto::Graph &graph, SharedNames &names) {
  forEachNode(graph, [&](proto::Node &node, StringRef function) {
    if (!declaresVariable(node))
      return;
    std::string own = unsavedKeyOf(node, function);
    if (const std::string &name =
            names.nameOf(sharedNameOf(node, function), own);
        name != own)
      setSharedName(node, name);
  });
}

} // namespace statelift
