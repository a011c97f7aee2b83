#include "SavedModel/Graph/TableNodes.h"

#include "Dialect/TF/OpTable.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/SharedNames.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

bool makesTable(const proto::Node &node) {
  return tf::tableMadeBy(node.op()).has_value();
}

void modernize(proto::Node &node) {
  std::string modern = modernFormOf(node.op());
  if (modern.empty())
    return;
  // The old op has no deleted_key, since it cannot remove keys. Its empty_key
  // is passed for both.
  if (node.op() == "MutableDenseHashTable" && node.input_size() > 0) {
    node.add_input(std::string(node.input(0)));
    node.mutable_input()->SwapElements(1, node.input_size() - 1);
  }
  node.set_op(modern);
}

/// `isCreator` says that the node runs once, when the model is loaded.
void nameTable(proto::Node &node, StringRef function, bool isCreator,
               SharedNames &names) {
  if (StringRef op = node.op(); op.consume_front("Anonymous")) {
    if (!isCreator)
      return;
    node.set_op(text(op, "V2"));
  }
  std::string name = attributeOf(node, "shared_name").s();
  bool sharesNodeName = attributeOf(node, "use_node_name_sharing").b();
  // TensorFlow names a static table after its file, and two different files may
  // have the same name.
  bool isUnshared = isCreator ? name.empty() || (node.op() == "HashTableV2" &&
                                                 !sharesNodeName)
                              : name.empty() && !sharesNodeName;
  if (isUnshared)
    name = text(function, "/", node.name());
  else if (name.empty())
    name = node.name();
  SharedName shared(node,
                    isUnshared ? SharedName::Kind::Unshared
                               : SharedName::Kind::Resource,
                    name);
  setSharedName(node, names.nameOf(shared, inContainerOf(node, name)));
}

} // namespace

std::string modernFormOf(StringRef op) {
  return op.contains("Table") && tf::lookupOp(text(op, "V2")) ? text(op, "V2")
                                                              : "";
}

void nameTables(proto::Graph &graph, const FunctionLibrary &library,
                const Objects &objects) {
  DenseSet<const proto::Node *> creators;
  for (int id = 0; id < objects.size(); ++id)
    creators.insert_range(library.nodesReachedBy(objects.creatorOf(id)));

  SharedNames names;
  forEachNode(graph, [&](proto::Node &node, StringRef function) {
    modernize(node);
    if (makesTable(node))
      nameTable(node, function, creators.contains(&node), names);
  });
}

StringRef tableNameOf(const proto::Node &node) {
  return makesTable(node) ? StringRef(attributeOf(node, "shared_name").s())
                          : "";
}

StringRef tableNameOf(int object, const FunctionLibrary &library,
                      const Objects &objects) {
  for (const proto::Node *node :
       library.nodesReachedBy(objects.creatorOf(object)))
    if (StringRef name = tableNameOf(*node); !name.empty())
      return name;
  return "";
}

} // namespace statelift
