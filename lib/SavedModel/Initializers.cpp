#include "SavedModel/Initializers.h"

#include "Base/Limits.h"
#include "Catalog/OpTraits.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/TableNodes.h"
#include "SavedModel/Legacy/References.h"
#include "SavedModel/ModelFile.h"
#include "SavedModel/SavedModel.h"
#include "SavedModel/SessionBindings.h"
#include "SavedModel/VariableNodes.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

constexpr StringLiteral kVariableState = "variable ";

/// Returns the identifier of the table or variable that `node` declares, or "".
std::string stateOf(const proto::Node &node) {
  if (StringRef table = tableNameOf(node); !table.empty())
    return text(kTableState, table);
  if (!declaresVariable(node))
    return "";
  const std::string &shared = attributeOf(node, "shared_name").s();
  return text(kVariableState, shared.empty() ? node.name() : shared);
}

StateSet stateOf(const NodeList &nodes) {
  StateSet all;
  for (const proto::Node *node : nodes)
    if (std::string state = stateOf(*node); !state.empty())
      all.insert(state);
  return all;
}

// A TensorFlow 2 model has an initializer for each resource object.

StateSet stateOfResource(const SavedModel &model, int id) {
  return stateOf(model.library.nodesReachedBy(model.objects.creatorOf(id)));
}

StateSet stateOfObject(const SavedModel &model, int id) {
  return model.objects[id].has_variable() ? StateSet{text("object ", id)}
                                          : stateOfResource(model, id);
}

Initializer describeFunction(const SavedModel &model, StringRef function) {
  Initializer result{function.str(),
                     stateOf(model.library.nodesReachedBy(function))};
  for (int id : model.objects.capturesOf(function)) {
    result.uses.merge(stateOfObject(model, id));
    result.usesSavedVariable |= model.objects[id].has_variable();
  }
  return result;
}

std::vector<Initializer> findObjectInitializers(const SavedModel &model) {
  std::vector<Initializer> all;
  for (int id = 0; id < model.objects.size(); ++id) {
    StringRef function = model.objects.initializerOf(id);
    if (function.empty())
      continue;
    Initializer &initializer =
        all.emplace_back(describeFunction(model, function));
    initializer.writes = stateOfResource(model, id);
    // A TensorFlow 1 model that was saved again has one resource, which holds
    // nothing and initializes everything.
    if (initializer.writes.empty())
      initializer.writes = initializer.uses;
  }
  return all;
}

// A TensorFlow 1 model has one init node, which usually just groups others.

/// Whether the node forwards the handle or reference that it is given.
bool forwardsHandle(const proto::Node &node) {
  return node.input_size() > 0 &&
         llvm::is_contained<StringRef>({"Identity", "Switch", "Enter"},
                                       baseOpOf(node));
}

/// Returns the node that produces the handle or reference through which `user`
/// may write by way of `input`. That node need not declare any state. Returns
/// null if `user` cannot write through `input`.
const proto::Node *writtenThrough(const Graph &graph, const proto::Node &user,
                                  StringRef input) {
  if (forwardsHandle(user) || input.starts_with("^") ||
      user.op() == "IsVariableInitialized" ||
      hasTrait(user.op(), tf::Trait::OnlyReadsResources))
    return nullptr;
  auto keepsReference = [](auto &node) { return node.op().starts_with("Ref"); };
  bool takesReference = keepsReference(user) || References::accessesOne(user);
  const proto::Node *source = graph.sourceOf(input);
  for (int hop = 0; hop < kMaxNesting && source && forwardsHandle(*source);
       ++hop) {
    takesReference &= keepsReference(*source);
    source = graph.sourceOf(source->input(0));
  }
  bool isValue = source && References::declaresOne(*source) && !takesReference;
  return isValue ? nullptr : source;
}

Initializer describeNode(const SavedModel &model, const proto::Node &node,
                         const StateSet &saved) {
  NodeList nodes = model.graph.ancestorsOf({node.name()});
  Initializer result{node.name()};
  for (const proto::Node *user : nodes)
    for (const std::string &input : user->input())
      if (const proto::Node *source = writtenThrough(model.graph, *user, input))
        result.writes.merge(stateOf(NodeList{source}));
  result.writes.merge(stateOf(model.library.nodesReachedBy(nodes)));
  result.uses = stateOf(nodes);
  result.uses.insert(result.writes.begin(), result.writes.end());
  result.usesSavedVariable =
      llvm::any_of(result.uses, [&](const std::string &each) {
        return saved.contains(each);
      });
  return result;
}

/// Returns the nodes that fill static tables from constants or files, without a
/// feed or a checkpoint.
std::vector<std::string> findTableFillers(const SavedModel &model) {
  std::vector<std::string> names;
  for (const proto::Node &node : model.meta.graph_def().node()) {
    if (!node.op().starts_with("InitializeTable") &&
        node.op() != "LookupTableImportV2")
      continue;
    NodeList needed = model.graph.ancestorsOf({node.name()});
    auto needs = [&](StringRef op) {
      return std::ranges::count(needed, op, &proto::Node::op) != 0;
    };
    if (needs("HashTableV2") && !needs("Placeholder") && !needs("RestoreV2"))
      names.push_back(node.name());
  }
  return names;
}

std::vector<std::string> findInitNodes(const SavedModel &model) {
  if (const auto *signature =
          findEntry(model.meta.signature_def(), kInitSignature))
    if (const auto *output = findEntry(signature->outputs(), kInitSignature))
      return {output->name()};
  for (StringRef key :
       {"saved_model_main_op", "legacy_init_op", "table_initializer"})
    if (const auto *collection = findEntry(model.meta.collection_def(), key)) {
      const auto &names = collection->node_list().value();
      return {names.begin(), names.end()};
    }
  // A frozen graph has no collections.
  return findTableFillers(model);
}

std::vector<Initializer> findGraphInitializers(const SavedModel &model) {
  StateSet saved;
  for (const auto &[node, key] : model.state.keyOfNode)
    saved.insert(stateOf(*model.graph.find(node)));
  auto isGroup = [](const proto::Node &node) { return node.op() == "NoOp"; };
  std::vector<Initializer> all;
  for (const proto::Node *node :
       model.graph.ancestorsOf(findInitNodes(model), isGroup))
    if (!isGroup(*node))
      all.push_back(describeNode(model, *node, saved));
  return all;
}

} // namespace

std::vector<Initializer> findInitializers(const SavedModel &model) {
  std::vector<Initializer> all = model.objects.empty()
                                     ? findGraphInitializers(model)
                                     : findObjectInitializers(model);
  std::erase_if(all, [](const Initializer &each) { return each.uses.empty(); });
  return all;
}

StateSet stateUsedBy(const SavedModel &model, StringRef signature) {
  if (std::optional<SavedTrace> trace = model.findTrace(signature))
    return describeFunction(model, trace->graph).uses;
  NodeList nodes = model.nodesOf(signature);
  llvm::append_range(nodes, model.library.nodesReachedBy(nodes));
  StateSet state = stateOf(nodes);
  for (const Capture &capture : findCaptures(model, signature))
    state.merge(stateOfObject(model, capture.object));
  return state;
}

} // namespace statelift
