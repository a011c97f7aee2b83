// Opening a SavedModel, and listing its signatures and variables.

#include "SavedModel/SavedModel.h"

#include "SavedModel/Legacy/References.h"
#include "SavedModel/ModelFile.h"
#include "SavedModel/ModelPath.h"
#include "SavedModel/Protos.h"
#include "SavedModel/TableNodes.h"
#include "Support/Fail.h"
#include "Support/Files.h"
#include "llvm/Support/xxhash.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

constexpr StringLiteral kValueSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";
constexpr StringLiteral kObjectsKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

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
    require(endpoint.value().has_name(), "'", endpoint.key(),
            "' is sparse or ragged; pass its parts as dense tensors");
    specs.push_back({endpoint.key(), importDType(endpoint.value().dtype()),
                     importShape(endpoint.value().tensor_shape())});
  }
  std::ranges::sort(specs, {}, &TensorSpec::name);
  return specs;
}

TensorSpec specOf(const proto::BundleEntry &entry, StringRef name) {
  return {name.str(), importDType(entry.dtype()), importShape(entry.shape())};
}

/// Old graphs write an open shape as a scalar's.
std::optional<Shape> declaredShape(const proto::TensorShape &declared,
                                   const TensorSpec &saved) {
  TensorSpec spec{"", saved.dtype, importShape(declared)};
  return spec.admits(saved.shape.value_or(Shape())) ? spec.shape : std::nullopt;
}

/// The TensorFlow 1 variables that some node may give another shape.
llvm::StringSet<> findReshaped(const Nodes &nodes) {
  llvm::StringSet<> names;
  for (const proto::Node &node : nodes)
    if (const auto *checks = findEntry(node.attr(), "validate_shape");
        node.op() == "Assign" && node.input_size() > 0 && checks &&
        !checks->b())
      names.insert(Edge(node.input(0)).node);
  return names;
}

} // namespace

uint64_t hashOfFile(const fs::path &file) {
  return llvm::xxh3_64bits(readFile(file)->getBuffer());
}

SavedModel::SavedModel(const fs::path &path, const LoadOptions &options)
    : folder(absoluteFolderOf(path)), meta(readMetaGraph(path, options)),
      graphFile(path.filename()), graphHash(hashOfFile(path)),
      graph(meta.graph_def().node()), library(meta.graph_def().library()),
      objects(meta.object_graph_def()), assets(assetsOf(meta)),
      checkpoint(isSavedModelFile(path) ? Checkpoint(folder) : Checkpoint()) {
  nameTables(*meta.mutable_graph_def(), library, objects);
  if (objects.empty()) {
    findGraphVariables();
    savedTables = findTableRestores(meta.graph_def().node(), graph);
  } else {
    proto::CheckpointObjects saved = readCheckpointObjects();
    findObjectVariables(saved);
    findObjectTables(saved);
  }
}

proto::CheckpointObjects SavedModel::readCheckpointObjects() const {
  proto::CheckpointObjects saved;
  if (checkpoint.entries().contains(kObjectsKey)) {
    Tensor bytes = checkpoint.read(kObjectsKey.str());
    require(
        bytes.dtype() == DType::String && bytes.size() == 1 &&
            saved.ParseFromString(bytes.strings()[0]),
        "the checkpoint's list of objects is damaged; save the model again");
  }
  return saved;
}

void SavedModel::findObjectVariables(const proto::CheckpointObjects &saved) {
  StringMap<StringRef> names;
  StringMap<const proto::TensorShape *> shapes;
  for (auto [id, object] : llvm::enumerate(meta.object_graph_def().nodes())) {
    if (!object.has_variable())
      continue;
    auto index = static_cast<int>(id);
    require(index < saved.nodes_size(), "the checkpoint lacks the variable '",
            object.variable().name(),
            "'; copy the model with its whole variables folder");
    for (const auto &tensor : saved.nodes(index).attributes()) {
      StringRef key = tensor.checkpoint_key();
      if (checkpoint.entries().contains(key) &&
          key.consume_back(kValueSuffix)) {
        keyOfObject[index] = key;
        shapes[key] = &object.variable().shape();
        names[key] = object.variable().name().empty()
                         ? tensor.full_name()
                         : object.variable().name();
      }
    }
  }
  for (const auto &[checkpointKey, entry] : checkpoint.entries())
    if (StringRef key = checkpointKey; !key.starts_with('\0') &&
                                       key.consume_back(kValueSuffix) &&
                                       findTFDType(entry.dtype())) {
      TensorSpec spec = specOf(entry, names.lookup(key));
      const proto::TensorShape *shape = shapes.lookup(key);
      savedVariables.push_back(
          {key.str(), spec, shape ? declaredShape(*shape, spec) : spec.shape,
           checkpointKey});
    }
}

void SavedModel::findObjectTables(const proto::CheckpointObjects &saved) {
  for (int id = 0; id < objects.size(); ++id) {
    std::string name = tableNameOf(id, library, objects).str();
    if (name.empty())
      continue;
    if (id >= saved.nodes_size()) {
      // Reading this fails, so that a saved table cannot pass for an empty one.
      if (!objects[id].saveable_objects().empty())
        savedTables.push_back({name});
      continue;
    }
    // The list has either the two keys, or what they start with.
    for (const auto &tensor : saved.nodes(id).attributes())
      if (StringRef key = tensor.checkpoint_key(); !key.ends_with("-values")) {
        key.consume_back("-keys");
        savedTables.push_back({name, text(key, "-keys"), text(key, "-values"),
                               objects.creatorOf(id).str()});
      }
  }
}

const std::string &SavedModel::keyOfVariable(int id) const {
  auto key = keyOfObject.find(id);
  require(key != keyOfObject.end(), "the checkpoint lacks the variable '",
          objects[id].variable().name(), "'; save the model again");
  return key->second;
}

void SavedModel::findGraphVariables() {
  std::map<std::string, RestoredFrom> restores =
      findRestores(meta.graph_def().node(), graph);
  llvm::StringSet<> reshaped = findReshaped(meta.graph_def().node());
  for (const proto::Node &node : meta.graph_def().node()) {
    if (node.op() != "VarHandleOp" && !References::declaresOne(node))
      continue;
    const RestoredFrom &from =
        restores.try_emplace(node.name(), node.name()).first->second;
    auto entry = checkpoint.entries().find(from.checkpointKey);
    if (entry == checkpoint.entries().end() ||
        !findTFDType(entry->second.dtype()))
      continue;
    TensorSpec spec = specOf(entry->second, node.name());
    std::optional<SavedPart> part = from.partOf(spec.shape.value_or(Shape{}));
    if (part)
      spec.shape = part->shape;
    std::optional<Shape> declared =
        part ? spec.shape
        : reshaped.contains(node.name())
            ? std::nullopt
            : declaredShape(attributeOf(node, "shape").shape(), spec);
    savedVariables.push_back(
        {node.name(), spec, declared, from.checkpointKey, part});
  }
}

std::pair<Tensor, Tensor> SavedModel::read(const SavedTable &table) const {
  require(checkpoint.entries().contains(table.keys) && !table.keys.empty(),
          "the checkpoint lacks the table '", table.name,
          "'; copy the model with its whole variables folder");
  return {checkpoint.read(table.keys), checkpoint.read(table.values)};
}

Tensor SavedModel::read(const SavedVariable &variable) const {
  Tensor whole = checkpoint.read(variable.checkpointKey);
  return variable.part ? variable.part->cutFrom(whole) : whole;
}

int SavedModel::countNodes(StringRef name) const {
  int count = graph.find(name) ? 1 : 0;
  for (const proto::Function &function : meta.graph_def().library().function())
    for (const proto::Node &node : function.node_def())
      count += node.name() == name ? 1 : 0;
  return count;
}

std::vector<std::string> SavedModel::signatureNames() const {
  std::vector<std::string> names;
  for (const auto &entry : meta.signature_def())
    if (!entry.key().starts_with("__saved_model_"))
      names.push_back(entry.key());
  llvm::sort(names);
  return names;
}

SignatureSpec SavedModel::signature(StringRef name) const {
  const proto::Signature &source = *findEntry(meta.signature_def(), name);
  SignatureSpec spec{specsOf(source.inputs()), specsOf(source.outputs())};
  for (const auto &entry : source.defaults())
    spec.defaults[entry.key()] = importTensor(entry.value());
  return spec;
}

} // namespace statelift
