// Importing one signature: in a TensorFlow 2 model a call of a function with
// the objects that it captures, and in a TensorFlow 1 model a part of the
// graph.

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/Ops.h"
#include "SavedModel/GraphImporter.h"
#include "SavedModel/Protos.h"
#include "SavedModel/SavedModel.h"
#include "Support/Diagnostics.h"
#include "Support/Fail.h"

namespace statelift {
namespace {

Value savedHandle(OpBuilder &builder, Location loc, StringRef key,
                  TensorType held) {
  auto handle = tf::VarHandleOp::create(builder, loc, tf::handleTo(held),
                                        builder.getStringAttr(""),
                                        builder.getStringAttr(key));
  handle->setAttr(kInitialized, builder.getUnitAttr());
  return handle;
}

std::optional<int> childOf(const proto::SavedObject &object, StringRef name) {
  for (const proto::ObjectReference &child : object.children())
    if (child.local_name() == name)
      return child.node_id();
  return std::nullopt;
}

} // namespace

const proto::SavedObject &SavedModel::object(int id) const {
  require(0 <= id && id < meta.object_graph_def().nodes_size(),
          "the model refers to an object ", id, " that it does not have");
  return meta.object_graph_def().nodes(id);
}

const proto::SavedObject::BareFunction *
SavedModel::functionOf(StringRef name) const {
  if (!hasObjects())
    return nullptr;
  std::optional<int> all = childOf(object(0), "signatures");
  std::optional<int> id = all ? childOf(object(*all), name) : std::nullopt;
  if (!id || !object(*id).has_bare_concrete_function())
    fail("the model's objects lack the signature '", name, "'");
  return &object(*id).bare_concrete_function();
}

Value SavedModel::importCapture(OpBuilder &builder, int id, Type type) const {
  MLIRContext *context = builder.getContext();
  const proto::SavedObject &captured = object(id);
  if (captured.has_variable()) {
    const proto::SavedObject::Variable &variable = captured.variable();
    auto key = keyOfObject.find(id);
    require(key != keyOfObject.end(), "the checkpoint lacks the variable '",
            variable.name(), "'; save the model again");
    return savedHandle(builder, nodeLocation(context, variable.name(), ""),
                       key->second,
                       tensorTypeOf(importType(context, variable.dtype()),
                                    importShape(variable.shape())));
  }
  if (const proto::Node *node = graph.find(captured.constant().operation())) {
    require(!Edge(node->name()).isControl, "a node cannot be named '",
            node->name(), "'");
    return GraphImporter(builder, "").import(graph, node->name()).front();
  }
  // A table or an asset. It is refused, as an op with no rule, only if used.
  Location loc = nodeLocation(context, text("captured object ", id), "");
  return tf::create(builder, loc, "Placeholder", {}, type)->getResult(0);
}

SmallVector<Value> SavedModel::callFunction(OpBuilder &builder, StringRef name,
                                            ValueRange inputs) const {
  const proto::SavedObject::BareFunction &bare = *functionOf(name);
  StringRef callee = bare.concrete_function_name();
  FunctionType type = library.typeOf(builder.getContext(), callee);
  const auto *concrete =
      findEntry(meta.object_graph_def().concrete_functions(), callee);
  require(concrete && std::cmp_equal(bare.argument_keywords_size() +
                                         concrete->bound_inputs_size(),
                                     type.getNumInputs()),
          "the function '", callee, "' does not fit its signature");

  std::vector<TensorSpec> specs = signature(name).inputs;
  SmallVector<Value> operands;
  for (const std::string &keyword : bare.argument_keywords()) {
    auto spec = std::ranges::find(specs, keyword, &TensorSpec::name);
    require(spec != specs.end(), "the signature lacks its argument '", keyword,
            "'");
    operands.push_back(inputs[spec - specs.begin()]);
  }
  for (int id : concrete->bound_inputs())
    operands.push_back(
        importCapture(builder, id, type.getInput(operands.size())));

  // The function returns its dictionary's values in the order of their keys.
  return tf::create(
             builder, builder.getUnknownLoc(), "StatefulPartitionedCall",
             operands, type.getResults(),
             {{"f", FlatSymbolRefAttr::get(builder.getContext(), callee)}})
      ->getResults();
}

SmallVector<Value> SavedModel::runGraph(OpBuilder &builder, StringRef name,
                                        ValueRange inputs) const {
  const proto::Signature &source = *findEntry(meta.signature_def(), name);
  SignatureSpec spec = signature(name);
  GraphImporter importer(builder, "");
  for (const SavedVariable &variable : savedVariables) {
    MLIRContext *context = builder.getContext();
    Value handle = savedHandle(
        builder, nodeLocation(context, variable.key, ""), variable.key,
        tensorTypeOf(elementType(context, variable.spec.dtype),
                     variable.spec.shape));
    if (References::declaresOne(*graph.find(variable.key)))
      importer.feedReference(Edge(variable.key), handle);
    else
      importer.feed(Edge(variable.key), handle);
  }
  // A variable that is fed keeps its value, and stands for the input.
  for (auto [input, value] : llvm::zip(spec.inputs, inputs))
    importer.feed(Edge(findEntry(source.inputs(), input.name)->name()), value);
  std::vector<std::string> targets;
  for (const TensorSpec &output : spec.outputs)
    targets.push_back(findEntry(source.outputs(), output.name)->name());
  return importer.import(graph, targets);
}

OwningOpRef<ModuleOp> SavedModel::import(MLIRContext *context,
                                         StringRef name) const {
  OpBuilder builder(context);
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  builder.setInsertionPointToEnd(module->getBody());

  SignatureSpec spec = signature(name);
  auto inputTypes = llvm::map_to_vector(spec.inputs, [&](const auto &input) {
    return Type(tensorTypeOf(elementType(context, input.dtype), input.shape));
  });
  auto main = func::FuncOp::create(builder, loc, kSignatureFunction,
                                   builder.getFunctionType(inputTypes, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());
  SmallVector<Value> results =
      hasObjects() ? callFunction(builder, name, main.getArguments())
                   : runGraph(builder, name, main.getArguments());
  require(results.size() == spec.outputs.size(),
          "the signature's outputs do not fit its function");
  func::ReturnOp::create(builder, loc, results);
  main.setType(
      builder.getFunctionType(inputTypes, ValueRange(results).getTypes()));
  library.importCallees(main);
  return module;
}

} // namespace statelift
