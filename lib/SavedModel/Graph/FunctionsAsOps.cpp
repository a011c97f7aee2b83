#include "SavedModel/Graph/FunctionsAsOps.h"

#include "Dialect/TF/CustomGradient.h"
#include "Dialect/TF/OpTable.h"
#include "SavedModel/Graph/SharedNames.h"
#include "Text/Llvm.h"
#include "llvm/ADT/SetVector.h"

namespace statelift {
namespace {

void makeCall(proto::Node &node, const proto::Function::Signature &callee) {
  auto add = [&](const char *key) -> proto::AttrValue & {
    proto::Attr &attribute = *node.add_attr();
    attribute.set_key(key);
    return *attribute.mutable_value();
  };
  auto addTypes = [&](const char *key, const auto &arguments) {
    proto::AttrValue::List &list = *add(key).mutable_list();
    for (const proto::Function::Arg &argument : arguments)
      list.add_type(argument.type());
  };
  node.set_op("StatefulPartitionedCall");
  node.mutable_attr()->erase(
      llvm::remove_if(
          *node.mutable_attr(),
          [](const proto::Attr &each) { return !each.key().starts_with('_'); }),
      node.mutable_attr()->end());
  add("f").mutable_func()->set_name(callee.name());
  addTypes("Tin", callee.input_arg());
  addTypes("Tout", callee.output_arg());
}

/// Within a function, an edge names an output as the op does, and a call's are
/// all named "output".
void renameOutputs(proto::Function &caller, const FunctionsByName &functions) {
  StringMap<std::string> renamed;
  for (const proto::Node &node : caller.node_def())
    if (const proto::Function *callee = functions.lookup(node.op()))
      for (auto [index, output] :
           llvm::enumerate(callee->signature().output_arg()))
        renamed[text(node.name(), ":", output.name(), ":0")] =
            text(node.name(), ":output:", index);
  auto rename = [&](std::string &edge) {
    if (auto found = renamed.find(edge); found != renamed.end())
      edge = found->second;
  };
  if (renamed.empty())
    return;
  for (proto::Node &node : *caller.mutable_node_def())
    llvm::for_each(*node.mutable_input(), rename);
  for (proto::NamePair &result : *caller.mutable_ret())
    rename(*result.mutable_value());
}

} // namespace

FunctionsByName functionsUsableAsOps(proto::Graph &graph) {
  auto isTyped = [](const proto::Function::Arg &argument) {
    return argument.type() != proto::DT_INVALID;
  };
  FunctionsByName functions;
  for (proto::Function &function :
       *graph.mutable_library()->mutable_function()) {
    const proto::Function::Signature &signature = function.signature();
    if (!tf::lookupOp(signature.name()) &&
        llvm::all_of(signature.input_arg(), isTyped) &&
        llvm::all_of(signature.output_arg(), isTyped))
      functions[signature.name()] = &function;
  }
  return functions;
}

void keepStatefulNodes(proto::Function &function,
                       const FunctionsByName &functions) {
  for (const proto::Node &node : function.node_def()) {
    const tf::OpSignature *op = tf::lookupOp(node.op());
    const proto::Function *callee = functions.lookup(node.op());
    if ((op && op->stateful) || (callee && callee->signature().is_stateful()))
      function.add_control_ret()->set_value(node.name());
  }
}

void callFunctionsUsedAsOps(proto::Graph &graph) {
  FunctionsByName functions = functionsUsableAsOps(graph);
  std::vector<proto::Node *> calls;
  llvm::SetVector<proto::Function *> callees;
  forEachNode(graph, [&](proto::Node &node, StringRef) {
    if (proto::Function *callee = functions.lookup(node.op())) {
      calls.push_back(&node);
      callees.insert(callee);
    }
  });
  if (calls.empty())
    return;
  for (proto::Function *callee : callees)
    keepStatefulNodes(*callee, functions);
  for (proto::Function &caller : *graph.mutable_library()->mutable_function())
    renameOutputs(caller, functions);
  StringMap<std::string> gradients;
  for (const proto::Graph::Gradient &given : graph.library().gradient())
    gradients[given.function_name()] = given.gradient_func();
  for (proto::Node *call : calls) {
    if (auto given = gradients.find(call->op()); given != gradients.end()) {
      proto::Attr &attribute = *call->add_attr();
      attribute.set_key(tf::kCustomGradient.str());
      attribute.mutable_value()->set_s(given->second);
    }
    makeCall(*call, functions.lookup(call->op())->signature());
  }
}

} // namespace statelift
