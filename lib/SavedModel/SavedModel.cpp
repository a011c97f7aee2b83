// Opening a SavedModel, and listing its signatures and variables.

#include "SavedModel/SavedModel.h"

#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/TableNodes.h"
#include "SavedModel/ModelFile.h"
#include "SavedModel/ModelPath.h"
#include "SavedModel/VariableNodes.h"
#include "Text/Llvm.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

fs::path absoluteFolderOf(const fs::path &path) {
  std::error_code ignored;
  fs::path given = "." / folderOf(path);
  return fs::canonical(
      fs::is_directory(given, ignored) ? given : given.parent_path(), ignored);
}

std::vector<proto::AssetFile> assetsOf(const proto::MetaGraph &meta) {
  std::vector<proto::AssetFile> assets(meta.asset_file_def().begin(),
                                       meta.asset_file_def().end());
  const auto *older = findEntry(meta.collection_def(), "saved_model_assets");
  if (assets.empty() && older)
    for (const proto::Collection::Any &any : older->any_list().value())
      if (proto::AssetFile asset;
          asset.ParseFromString(any.value()) && asset.has_tensor_info())
        assets.push_back(asset);
  return assets;
}

template <typename Endpoints>
std::vector<TensorSpec> specsOf(const Endpoints &endpoints) {
  std::vector<TensorSpec> specs;
  for (const auto &endpoint : endpoints) {
    require(endpoint.value().has_name(), ErrorKind::Unsupported, "'",
            endpoint.key(),
            "' is a composite tensor that statelift cannot take apart; pass "
            "its parts as dense tensors");
    try {
      specs.push_back({endpoint.key(), importDType(endpoint.value().dtype()),
                       importShape(endpoint.value().tensor_shape())});
    } catch (const Error &error) {
      failWithin(error, "'", endpoint.key(), "': ");
    }
  }
  std::ranges::sort(specs, {}, &TensorSpec::name);
  return specs;
}

/// The graph file is recorded before it is parsed, so that a change in between
/// is detected.
std::unique_ptr<ModelFiles> filesOf(const fs::path &folder,
                                    const fs::path &graphFile) {
  auto files = std::make_unique<ModelFiles>(folder);
  if (isSavedModelFile(graphFile))
    files->record(graphFile);
  return files;
}

/// Records every file in assets/, since a graph may compute a file's name or
/// take it as an input.
void recordAssetsFolder(ModelFiles &files) {
  std::error_code error;
  fs::path assets = files.folder / "assets";
  // A link could lead to any number of other files.
  if (fs::is_symlink(assets, error))
    return;
  for (fs::recursive_directory_iterator entry(assets, error), end;
       !error && entry != end; entry.increment(error))
    files.record(entry->path());
}

/// A vocabulary need not be an asset: any constant may be its name.
void recordVocabularies(proto::Graph &graph, ModelFiles &files) {
  bool readsFiles = false;
  llvm::StringSet<> names;
  forEachNode(graph, [&](proto::Node &node, StringRef) {
    readsFiles |= node.op() == "InitializeTableFromTextFileV2";
    const proto::Tensor &value = attributeOf(node, "value").tensor();
    if (value.string_val_size() == 1 && value.string_val(0).size() < PATH_MAX)
      names.insert(value.string_val(0));
  });
  if (readsFiles)
    for (StringRef name : names.keys())
      files.record(name.str());
}

} // namespace

SavedModel::SavedModel(const fs::path &path, const LoadOptions &options)
    : folder(absoluteFolderOf(path)), graphFile(path.filename()),
      files(filesOf(folder, graphFile)), meta(readMetaGraph(path, options)),
      graph(meta.graph_def().node()), library(meta.graph_def().library()),
      objects(meta.object_graph_def()), assets(assetsOf(meta)),
      checkpoint(isSavedModelFile(path) ? Checkpoint(folder) : Checkpoint()) {
  nameTables(*meta.mutable_graph_def(), library, objects);
  SharedNames names;
  state = objects.empty()
              ? findGraphState(meta, graph, library, checkpoint, names)
              : findObjectState(objects, library, checkpoint, names);
  nameVariables(*meta.mutable_graph_def(), names);

  for (const proto::AssetFile &asset : assets)
    files->record(pathOf(asset));
  recordVocabularies(*meta.mutable_graph_def(), *files);
  if (isSavedModelFile(path))
    recordAssetsFolder(*files);
  // If the folder was replaced during the load, the checkpoint may belong to
  // another model.
  files->requireUnchanged(graphFile);
}

fs::path SavedModel::pathOf(const proto::AssetFile &asset) const {
  return folder / "assets" / asset.filename();
}

const std::string &SavedModel::keyOfVariable(int id) const {
  auto key = state.keyOfObject.find(id);
  require(key != state.keyOfObject.end(), ErrorKind::DamagedFile,
          "the checkpoint lacks the variable '", objects[id].variable().name(),
          "'; save the model again");
  return key->second;
}

std::pair<Tensor, Tensor> SavedModel::read(const SavedTable &table) const {
  require(checkpoint.entries().contains(table.keys) && !table.keys.empty(),
          ErrorKind::DamagedFile, "the checkpoint lacks the table '",
          table.name, "'; copy the model with its whole variables folder");
  return {checkpoint.read(table.keys), checkpoint.read(table.values)};
}

std::vector<std::string> SavedModel::signatureNames() const {
  std::vector<std::string> names;
  for (const auto &entry : meta.signature_def())
    if (!entry.key().starts_with("__saved_model_"))
      names.push_back(entry.key());
  llvm::sort(names);
  return names;
}

std::optional<SavedTrace> SavedModel::findTrace(StringRef name) const {
  if (findEntry(meta.signature_def(), name))
    return std::nullopt;
  std::optional<SavedTrace> trace = functions.findTrace(name);
  if (trace && trace->problem)
    throw Error(*trace->problem);
  return trace;
}

SignatureSpec SavedModel::signature(StringRef name) const {
  if (std::optional<SavedTrace> trace = findTrace(name)) {
    SignatureSpec spec{trace->inputs.tensors, trace->outputs};
    for (const NamedTensors &leaves : llvm::make_second_range(trace->defaults))
      for (const auto &[leaf, value] : leaves)
        if (value && !trace->inputs.values.contains(leaf))
          spec.defaults[leaf] = value;
    return spec;
  }
  const proto::Signature &source = *findEntry(meta.signature_def(), name);
  SignatureSpec spec{specsOf(source.inputs()), specsOf(source.outputs())};
  for (const auto &entry : source.defaults())
    spec.defaults[entry.key()] = importTensor(entry.value());
  return spec;
}

std::vector<std::string> SavedModel::targetsOf(StringRef name) const {
  const proto::Signature &source = *findEntry(meta.signature_def(), name);
  std::vector<std::string> targets;
  for (const TensorSpec &output : specsOf(source.outputs()))
    targets.push_back(findEntry(source.outputs(), output.name)->name());
  if (!targets.empty() || objects.empty())
    return targets;
  StringRef function = objects.functionOf(name);
  for (const proto::Node &node : meta.graph_def().node())
    if (!function.empty() && calleeOf(node) == function)
      return {"^" + node.name()};
  fail(ErrorKind::DamagedFile, "the graph lacks the call of the signature '",
       name, "'");
}

NodeList SavedModel::nodesOf(StringRef name, ArrayRef<StringRef> cuts) const {
  llvm::StringSet<> fed;
  for (const auto &input : findEntry(meta.signature_def(), name)->inputs())
    fed.insert(Edge(input.value().name()).key());
  for (StringRef edge : cuts)
    fed.insert(Edge(edge).key());
  return graph.schedule(targetsOf(name), fed);
}

} // namespace statelift
