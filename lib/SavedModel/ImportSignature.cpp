// Imports a signature, which is a part of the main graph, a trace, or
// initializers. In a TensorFlow 2 model, traces and initializers are functions
// that capture objects.

#include "SavedModel/ImportSignature.h"

#include "Catalog/StandIns.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/TableNodes.h"
#include "SavedModel/Import/Functions.h"
#include "SavedModel/Import/GraphImporter.h"
#include "SavedModel/Import/SameInputs.h"
#include "SavedModel/SessionBindings.h"
#include "SavedModel/VariableNodes.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

/// Builds a module around one public function.
class EntryImporter {
public:
  EntryImporter(const SavedModel &model, MLIRContext *context,
                ArrayRef<TensorSpec> inputs);

  SmallVector<Value> call(StringRef callee, ValueRange arguments = {});
  SmallVector<Value> runTrace(const SavedTrace &trace) {
    return call(trace.graph, main.getArguments());
  }
  SmallVector<Value> runSignature(StringRef name);
  /// Returns an importer for a TensorFlow 1 graph, with its variables and
  /// assets fed.
  GraphImporter mainGraph();

  ValueRange sizeOfTable(ValueRange handle);
  OwningOpRef<ModuleOp> finish(ValueRange results);

private:
  /// Returns an importer for a TensorFlow 2 model's main graph, with the
  /// objects that the signature captures fed.
  GraphImporter graphOfObjects(StringRef signature);
  Value savedHandle(const SavedVariable &variable);
  Value savedHandle(StringRef name, StringRef key, TensorType held);
  Value pathOf(const proto::AssetFile &asset);
  Value importCapture(int id, Type type);
  Value standInFor(int id, Type type);

  const SavedModel &model;
  MLIRContext *context;
  ArrayRef<TensorSpec> inputs;
  OpBuilder builder;
  OwningOpRef<ModuleOp> module;
  func::FuncOp main;
};

EntryImporter::EntryImporter(const SavedModel &model, MLIRContext *context,
                             ArrayRef<TensorSpec> inputs)
    : model(model), context(context), inputs(inputs), builder(context),
      module(ModuleOp::create(builder.getUnknownLoc())) {
  requireConstantsWithinLimit(model.meta);
  auto types = llvm::map_to_vector(inputs, [&](const TensorSpec &input) {
    return Type(tensorTypeOf(elementType(context, input.dtype), input.shape));
  });
  builder.setInsertionPointToEnd(module->getBody());
  main = func::FuncOp::create(builder, module->getLoc(), kSignatureFunction,
                              builder.getFunctionType(types, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());
}

Value EntryImporter::savedHandle(StringRef name, StringRef key,
                                 TensorType held) {
  auto handle = tf::VarHandleOp::create(
      builder, nodeLocation(context, name, ""), tf::handleTo(held),
      builder.getStringAttr(""), builder.getStringAttr(key));
  handle->setAttr(kInitialized, builder.getUnitAttr());
  return handle;
}

Value EntryImporter::savedHandle(const SavedVariable &variable) {
  return savedHandle(variable.key, variable.key,
                     tensorTypeOf(elementType(context, variable.spec.dtype),
                                  variable.spec.shape));
}

Value EntryImporter::pathOf(const proto::AssetFile &asset) {
  std::string path = model.pathOf(asset);
  auto type = RankedTensorType::get({}, tf::StringType::get(context));
  return tf::create(builder, nodeLocation(context, asset.filename(), ""),
                    "Const", {}, type,
                    {{"value", DenseStringElementsAttr::get(type, {path})}})
      ->getResult(0);
}

Value EntryImporter::importCapture(int id, Type type) {
  const proto::SavedObject &captured = model.objects[id];
  if (captured.has_variable()) {
    const proto::SavedObject::Variable &variable = captured.variable();
    return savedHandle(variable.name(), model.keyOfVariable(id),
                       tensorTypeOf(importType(context, variable.dtype()),
                                    importShape(variable.shape())));
  }
  if (captured.has_asset()) {
    auto index = static_cast<size_t>(captured.asset().asset_file_def_index());
    require(index < model.assets.size(), ErrorKind::DamagedFile,
            "the model refers to an asset that it does not list");
    return pathOf(model.assets[index]);
  }
  if (!tableNameOf(id, model.library, model.objects).empty()) {
    StringRef creator = model.objects.creatorOf(id);
    require(model.library.typeOf(context, creator).getNumResults() == 1 &&
                llvm::none_of(model.objects.capturesOf(creator),
                              [&](int each) {
                                return model.objects[each].has_resource();
                              }),
            ErrorKind::Unsupported, "the function '", creator,
            "' does not make a table from tensors");
    return call(creator).front();
  }
  if (const proto::Node *node =
          model.graph.find(captured.constant().operation())) {
    require(!Edge(node->name()).isControl, ErrorKind::DamagedFile,
            "a node cannot be named '", node->name(), "'");
    return GraphImporter(builder, "").import(model.graph, node->name()).front();
  }
  return standInFor(id, type);
}

/// Any other resource becomes an op with no rule and no effect, so that it is
/// refused only if it is used. The refusal names the op that creates it.
Value EntryImporter::standInFor(int id, Type type) {
  StringRef creator = model.objects.creatorOf(id);
  NodeList nodes = model.library.nodesReachedBy(creator);
  auto maker = llvm::find_if(nodes, [](const proto::Node *node) {
    const tf::OpSignature *signature = tf::lookupOp(node->op());
    return !signature ||
           (!declaresVariable(*node) &&
            llvm::is_contained(llvm::map_range(signature->outputs,
                                               std::mem_fn(&tf::Port::type)),
                               "!tf_type.resource"));
  });
  bool isKnown = maker != nodes.end();
  Location loc = isKnown
                     ? nodeLocation(context, (*maker)->name(), creator)
                     : nodeLocation(context, text("captured object ", id), "");
  return tf::create(builder, loc, "Placeholder", {}, type,
                    {{kStandsFor,
                      builder.getStringAttr(isKnown ? (*maker)->op()
                                                    : "TrackableResource")}})
      ->getResult(0);
}

SmallVector<Value> EntryImporter::call(StringRef callee, ValueRange arguments) {
  FunctionType type = model.library.typeOf(context, callee);
  ArrayRef<int> captures = model.objects.capturesOf(callee);
  require(arguments.size() + captures.size() == type.getNumInputs(),
          ErrorKind::DamagedFile, "the function '", callee,
          "' does not fit its signature");
  SmallVector<Value> operands(arguments);
  for (int id : captures)
    operands.push_back(importCapture(id, type.getInput(operands.size())));
  return tf::create(builder, builder.getUnknownLoc(), "StatefulPartitionedCall",
                    operands, type.getResults(),
                    {{"f", FlatSymbolRefAttr::get(context, callee)}})
      ->getResults();
}

GraphImporter EntryImporter::mainGraph() {
  GraphImporter importer(builder, "");
  StringMap<Value> handles;
  for (const SavedVariable &variable : model.state.variables)
    if (Value &handle = handles[variable.key]; !handle)
      handle = savedHandle(variable);
  for (const auto &[node, key] : model.state.keyOfNode)
    if (References::declaresOne(*model.graph.find(node)))
      importer.feedReference(Edge(node), handles[key]);
    else
      importer.feed(Edge(node), handles[key]);
  for (const proto::AssetFile &asset : model.assets)
    importer.feed(Edge(asset.tensor_info().name()), pathOf(asset));
  return importer;
}

GraphImporter EntryImporter::graphOfObjects(StringRef signature) {
  GraphImporter importer(builder, "");
  SmallVector<StringRef> captured;
  StringMap<FunctionType> types;
  for (const Capture &capture : findCaptures(model, signature)) {
    FunctionType &type = types[capture.function];
    if (!type)
      type = model.library.typeOf(context, capture.function);
    require(capture.argument < type.getNumInputs(), ErrorKind::DamagedFile,
            "the function '", capture.function, "' does not fit its signature");
    importer.feed(
        Edge(capture.edge),
        importCapture(capture.object, type.getInput(capture.argument)));
    captured.push_back(capture.edge);
  }
  // An edited graph may also use a variable that no function does.
  std::optional<Restores> restores;
  for (const proto::Node *node : model.nodesOf(signature, captured)) {
    if (!declaresVariable(*node) && tableNameOf(*node).empty())
      continue;
    if (!restores)
      restores = findRestores(model.meta, model.graph, model.library);
    auto saved = std::ranges::find(
        model.state.variables, restores->variables[node->name()].checkpointKey,
        &SavedVariable::checkpointKey);
    require(saved != model.state.variables.end(), ErrorKind::Unsupported,
            "the signature uses node '", node->name(),
            "', which stands for none of the model's objects; use it in a "
            "tf.function, and save the model again");
    importer.feed(Edge(node->name()), savedHandle(*saved));
  }
  return importer;
}

SmallVector<Value> EntryImporter::runSignature(StringRef name) {
  const proto::Signature &source = *findEntry(model.meta.signature_def(), name);
  GraphImporter importer =
      model.objects.empty() ? mainGraph() : graphOfObjects(name);
  // If an input names a variable, the input replaces it for this call, and the
  // variable keeps its value.
  StringMap<unsigned> firstToName;
  for (BlockArgument value : main.getArguments()) {
    const TensorSpec &input = inputs[value.getArgNumber()];
    Edge edge(findEntry(source.inputs(), input.name)->name());
    auto [first, isNew] =
        firstToName.try_emplace(edge.key(), value.getArgNumber());
    if (isNew)
      importer.feed(edge, value);
    else
      assertSameInputs(builder, edge.node, inputs[first->second],
                       main.getArgument(first->second), input, value);
  }
  return importer.import(model.graph, model.targetsOf(name));
}

ValueRange EntryImporter::sizeOfTable(ValueRange handle) {
  require(handle.size() == 1, ErrorKind::DamagedFile,
          "a table of the model is made wrongly");
  return tf::create(builder, main.getLoc(), "LookupTableSizeV2", handle,
                    RankedTensorType::get({}, builder.getI64Type()))
      ->getResults();
}

OwningOpRef<ModuleOp> EntryImporter::finish(ValueRange results) {
  func::ReturnOp::create(builder, main.getLoc(), results);
  main.setType(
      builder.getFunctionType(main.getArgumentTypes(), results.getTypes()));
  importCallees(main, model.library);
  return std::move(module);
}

} // namespace

OwningOpRef<ModuleOp> importSignature(const SavedModel &model,
                                      MLIRContext *context, StringRef name) {
  SignatureSpec spec = model.signature(name);
  EntryImporter importer(model, context, spec.inputs);
  std::optional<SavedTrace> trace = model.findTrace(name);
  SmallVector<Value> results =
      trace ? importer.runTrace(*trace) : importer.runSignature(name);
  require(results.size() == spec.outputs.size(), ErrorKind::DamagedFile,
          "the signature's outputs must be tensors");
  return importer.finish(results);
}

OwningOpRef<ModuleOp> importInitializers(const SavedModel &model,
                                         MLIRContext *context,
                                         ArrayRef<std::string> names) {
  EntryImporter importer(model, context, {});
  if (model.objects.empty())
    importer.mainGraph().import(
        model.graph, llvm::map_to_vector(names, [](const std::string &node) {
          return "^" + node;
        }));
  else
    for (const std::string &function : names)
      importer.call(function);
  return importer.finish({});
}

OwningOpRef<ModuleOp> importTableSize(const SavedModel &model,
                                      MLIRContext *context,
                                      const SavedTable &table) {
  EntryImporter importer(model, context, {});
  SmallVector<Value> handle =
      model.objects.empty()
          ? importer.mainGraph().import(model.graph, table.creator)
          : importer.call(table.creator);
  return importer.finish(importer.sizeOfTable(handle));
}

} // namespace statelift
