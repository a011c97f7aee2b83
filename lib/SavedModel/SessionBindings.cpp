#include "SavedModel/SessionBindings.h"

#include "SavedModel/Protos.h"

namespace statelift {
namespace {

StringRef calleeOf(const proto::Node &call) {
  return attributeOf(call, "f").func().name();
}

/// The key of the checkpoint that each handle of the main graph is restored
/// from, by the name of its node.
StringMap<std::string> findRestoredHandles(const SavedModel &model) {
  StringMap<std::string> keys;
  const proto::Node *call =
      model.graph.find(model.meta.saver_def().restore_op_name());
  if (!call || calleeOf(*call).empty())
    return keys;
  const proto::Function &restorer = model.library.get(calleeOf(*call));
  std::map<std::string, RestoredFrom> restores =
      findRestores(restorer.node_def(), Graph(restorer.node_def()));
  for (auto [argument, input] :
       llvm::zip(restorer.signature().input_arg(), call->input()))
    if (auto from = restores.find(argument.name()); from != restores.end())
      keys[Edge(input).node] = from->second.checkpointKey;
  return keys;
}

} // namespace

std::map<std::string, std::string>
findSessionBindings(const SavedModel &model) {
  std::map<std::string, std::string> bindings;
  StringMap<std::string> restoredFrom = findRestoredHandles(model);
  for (const proto::Node &call : model.meta.graph_def().node()) {
    auto operands = llvm::make_filter_range(
        call.input(), [](StringRef input) { return !Edge(input).isControl; });
    // Both graphs call the same function, whose last arguments are captured.
    for (auto [id, input] :
         llvm::zip(llvm::reverse(model.objects.capturesOf(calleeOf(call))),
                   llvm::reverse(operands)))
      if (auto from = restoredFrom.find(Edge(input).node);
          from != restoredFrom.end() && model.objects[id].has_variable())
        bindings[from->second] = model.keyOfVariable(id);
  }
  return bindings;
}

} // namespace statelift
