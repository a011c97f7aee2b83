// Importing a signature, or some initializers: in a TensorFlow 2 model calls of
// functions with the objects that they capture, and in a TensorFlow 1 model a
// part of the graph.

#include "SavedModel/ImportSignature.h"

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/Ops.h"
#include "SavedModel/GraphImporter.h"
#include "SavedModel/Protos.h"
#include "SavedModel/TableNodes.h"
#include "Support/Diagnostics.h"
#include "Support/Fail.h"

namespace statelift {
namespace {

/// Builds a module around one public function.
class EntryImporter {
public:
  EntryImporter(const SavedModel &model, MLIRContext *context,
                ArrayRef<TensorSpec> inputs);

  SmallVector<Value> callSignature(StringRef name);
  SmallVector<Value> call(StringRef callee, SmallVector<Value> operands = {});

  SmallVector<Value> runSignature(StringRef name);
  /// An importer for the main graph, with its variables and assets fed.
  GraphImporter mainGraph();

  ValueRange sizeOfTable(ValueRange handle);
  OwningOpRef<ModuleOp> finish(ValueRange results);

private:
  Value savedHandle(StringRef name, StringRef key, TensorType held);
  Value pathOf(const proto::AssetFile &asset);
  Value importCapture(int id, Type type);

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
  requireModestConstants(model.meta);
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

Value EntryImporter::pathOf(const proto::AssetFile &asset) {
  std::string path = model.folder / "assets" / asset.filename();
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
    require(index < model.assets.size(),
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
            "the function '", creator, "' does not make a table from tensors");
    return call(creator).front();
  }
  if (const proto::Node *node =
          model.graph.find(captured.constant().operation())) {
    require(!Edge(node->name()).isControl, "a node cannot be named '",
            node->name(), "'");
    return GraphImporter(builder, "").import(model.graph, node->name()).front();
  }
  // Another resource. It is refused, as an op with no rule, only if used.
  Location loc = nodeLocation(context, text("captured object ", id), "");
  return tf::create(builder, loc, "Placeholder", {}, type)->getResult(0);
}

SmallVector<Value> EntryImporter::call(StringRef callee,
                                       SmallVector<Value> operands) {
  FunctionType type = model.library.typeOf(context, callee);
  ArrayRef<int> captures = model.objects.capturesOf(callee);
  require(operands.size() + captures.size() == type.getNumInputs(),
          "the function '", callee, "' does not fit its signature");
  for (int id : captures)
    operands.push_back(importCapture(id, type.getInput(operands.size())));
  return tf::create(builder, builder.getUnknownLoc(), "StatefulPartitionedCall",
                    operands, type.getResults(),
                    {{"f", FlatSymbolRefAttr::get(context, callee)}})
      ->getResults();
}

SmallVector<Value> EntryImporter::callSignature(StringRef name) {
  const proto::SavedObject::BareFunction &bare = model.objects.signature(name);
  SmallVector<Value> operands;
  for (const std::string &keyword : bare.argument_keywords()) {
    const auto *spec = std::ranges::find(inputs, keyword, &TensorSpec::name);
    require(spec != inputs.end(), "the signature lacks its argument '", keyword,
            "'");
    operands.push_back(main.getArgument(spec - inputs.begin()));
  }
  // The function returns its dictionary's values in the order of their keys.
  return call(bare.concrete_function_name(), operands);
}

GraphImporter EntryImporter::mainGraph() {
  GraphImporter importer(builder, "");
  for (const SavedVariable &variable : model.variables()) {
    Value handle =
        savedHandle(variable.key, variable.key,
                    tensorTypeOf(elementType(context, variable.spec.dtype),
                                 variable.spec.shape));
    if (References::declaresOne(*model.graph.find(variable.key)))
      importer.feedReference(Edge(variable.key), handle);
    else
      importer.feed(Edge(variable.key), handle);
  }
  for (const proto::AssetFile &asset : model.assets)
    importer.feed(Edge(asset.tensor_info().name()), pathOf(asset));
  return importer;
}

SmallVector<Value> EntryImporter::runSignature(StringRef name) {
  const proto::Signature &source = *findEntry(model.meta.signature_def(), name);
  GraphImporter importer = mainGraph();
  // A variable that is fed keeps its value, and stands for the input.
  for (auto [input, value] : llvm::zip(inputs, main.getArguments()))
    importer.feed(Edge(findEntry(source.inputs(), input.name)->name()), value);
  std::vector<std::string> targets;
  for (const TensorSpec &output : model.signature(name).outputs)
    targets.push_back(findEntry(source.outputs(), output.name)->name());
  return importer.import(model.graph, targets);
}

ValueRange EntryImporter::sizeOfTable(ValueRange handle) {
  require(handle.size() == 1, "a table of the model is made wrongly");
  return tf::create(builder, main.getLoc(), "LookupTableSizeV2", handle,
                    RankedTensorType::get({}, builder.getI64Type()))
      ->getResults();
}

OwningOpRef<ModuleOp> EntryImporter::finish(ValueRange results) {
  func::ReturnOp::create(builder, main.getLoc(), results);
  main.setType(
      builder.getFunctionType(main.getArgumentTypes(), results.getTypes()));
  model.library.importCallees(main);
  return std::move(module);
}

} // namespace

OwningOpRef<ModuleOp> importSignature(const SavedModel &model,
                                      MLIRContext *context, StringRef name) {
  SignatureSpec spec = model.signature(name);
  EntryImporter importer(model, context, spec.inputs);
  SmallVector<Value> results = model.objects.empty()
                                   ? importer.runSignature(name)
                                   : importer.callSignature(name);
  require(results.size() == spec.outputs.size(),
          "the signature's outputs do not fit its function");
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
