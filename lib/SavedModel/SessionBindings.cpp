#include "SavedModel/SessionBindings.h"

#include "SavedModel/Graph/Protos.h"

namespace statelift {
namespace {

/// A function's last arguments are those that it captures.
std::vector<Capture> capturesOf(const SavedModel &model,
                                const proto::Node &call) {
  StringRef callee = calleeOf(call);
  if (callee.empty())
    return {};
  auto operands = llvm::to_vector_of<StringRef>(llvm::make_filter_range(
      call.input(), [](StringRef input) { return !Edge(input).isControl; }));
  // Its last operand chooses a core, and is no argument.
  if (call.op() == "TPUPartitionedCall" && !operands.empty())
    operands.pop_back();
  ArrayRef<int> objects = model.objects.capturesOf(callee);
  require(objects.size() <= operands.size(), ErrorKind::DamagedFile,
          "the function '", callee, "' does not fit its call '", call.name(),
          "'");
  std::vector<Capture> captures;
  unsigned argument = operands.size() - objects.size();
  for (int object : objects) {
    captures.push_back({operands[argument], object, callee, argument});
    ++argument;
  }
  return captures;
}

} // namespace

std::vector<Capture> findCaptures(const SavedModel &model,
                                  StringRef signature) {
  NodeList nodes = model.nodesOf(signature);
  DenseSet<const proto::Node *> needed(llvm::from_range, nodes);
  // If none of the signature's own calls captures a node, another call in the
  // graph may show which object it stands for.
  llvm::append_range(nodes,
                     llvm::make_pointer_range(model.meta.graph_def().node()));
  std::vector<Capture> captures;
  llvm::StringSet<> seen;
  for (const proto::Node *call : nodes)
    for (const Capture &capture : capturesOf(model, *call))
      if (needed.contains(model.graph.sourceOf(capture.edge)) &&
          seen.insert(Edge(capture.edge).key()).second)
        captures.push_back(capture);
  return captures;
}

std::map<std::string, std::string>
findSessionBindings(const SavedModel &model) {
  std::map<std::string, std::string> bindings;
  Restores restores = findRestores(model.meta, model.graph, model.library);
  for (const proto::Node &call : model.meta.graph_def().node())
    for (const Capture &capture : capturesOf(model, call))
      if (auto from = restores.variables.find(Edge(capture.edge).node);
          from != restores.variables.end() &&
          model.objects[capture.object].has_variable())
        bindings[from->second.checkpointKey] =
            model.keyOfVariable(capture.object);
  return bindings;
}

} // namespace statelift
