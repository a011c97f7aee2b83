#include "SavedModel/Graph/FunctionLibrary.h"

#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

SmallVector<StringRef> functionsOf(const proto::Node &node) {
  SmallVector<StringRef> names;
  for (const proto::Attr &attr : node.attr()) {
    if (attr.value().has_func())
      names.push_back(attr.value().func().name());
    for (const proto::FunctionRef &callee : attr.value().list().func())
      names.push_back(callee.name());
  }
  return names;
}

} // namespace

StringRef calleeOf(const proto::Node &call) {
  return call.op().ends_with("PartitionedCall")
             ? StringRef(attributeOf(call, "f").func().name())
             : "";
}

FunctionLibrary::FunctionLibrary(const proto::Graph::Library &library) {
  for (const proto::Function &function : library.function())
    functions[function.signature().name()] = &function;
}

const proto::Function &FunctionLibrary::get(StringRef name) const {
  const proto::Function *function = functions.lookup(name);
  if (!function || name.empty())
    fail(ErrorKind::DamagedFile, "the model refers to a function '", name,
         "' that it does not have");
  return *function;
}

FunctionType FunctionLibrary::typeOf(MLIRContext *context,
                                     StringRef name) const {
  auto typesOf = [&](const auto &arguments) {
    return llvm::map_to_vector(arguments, [&](const auto &argument) -> Type {
      return UnrankedTensorType::get(importType(context, argument.type()));
    });
  };
  const proto::Function::Signature &signature = get(name).signature();
  return FunctionType::get(context, typesOf(signature.input_arg()),
                           typesOf(signature.output_arg()));
}

NodeList FunctionLibrary::nodesOfAll(llvm::SetVector<StringRef> names) const {
  NodeList nodes;
  for (size_t next = 0; next != names.size();)
    if (const proto::Function *function = functions.lookup(names[next++]))
      for (const proto::Node &node : function->node_def()) {
        nodes.push_back(&node);
        names.insert_range(functionsOf(node));
      }
  return nodes;
}

NodeList FunctionLibrary::nodesReachedBy(StringRef function) const {
  return nodesOfAll({&function, &function + 1});
}

NodeList FunctionLibrary::nodesReachedBy(const NodeList &callers) const {
  llvm::SetVector<StringRef> names;
  for (const proto::Node *caller : callers)
    names.insert_range(functionsOf(*caller));
  return nodesOfAll(std::move(names));
}

StringMap<int> FunctionLibrary::countReferences(const NodeList &callers) const {
  NodeList nodes = nodesReachedBy(callers);
  llvm::append_range(nodes, callers);
  StringMap<int> counts;
  for (const proto::Node *node : nodes)
    for (StringRef name : functionsOf(*node))
      ++counts[name];
  return counts;
}

} // namespace statelift
