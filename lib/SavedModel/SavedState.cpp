#include "SavedModel/SavedState.h"

#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/TableNodes.h"
#include "SavedModel/VariableNodes.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

constexpr StringLiteral kValueSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";
constexpr StringLiteral kObjectsKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
constexpr StringLiteral kRemedy =
    "; copy the model with its whole variables folder, or give it a checkpoint "
    "of the same model";

using SavedObject = proto::CheckpointObjects::Object;

TensorSpec specOf(const proto::BundleEntry &entry, StringRef name) {
  return {name.str(), importDType(entry.dtype()), importShape(entry.shape())};
}

bool admits(const TensorSpec &declared, const TensorSpec &saved) {
  return declared.admits(saved.shape.value_or(Shape()));
}

void requireFit(const TensorSpec &declared, const TensorSpec &saved,
                StringRef checkpointKey) {
  require(declared.dtype == saved.dtype && admits(declared, saved),
          ErrorKind::DamagedFile, "the variable '", saved.name, "' is ",
          toString(declared), ", but the checkpoint has ", toString(saved),
          " as '", checkpointKey, "'", kRemedy);
}

// TensorFlow 2.

proto::CheckpointObjects readObjects(const Checkpoint &checkpoint) {
  proto::CheckpointObjects saved;
  if (checkpoint.entries().contains(kObjectsKey)) {
    Tensor bytes = checkpoint.read(kObjectsKey.str());
    require(
        bytes.dtype() == DType::String && bytes.size() == 1 &&
            saved.ParseFromString(bytes.strings()[0]),
        ErrorKind::DamagedFile,
        "the checkpoint's list of objects is damaged; save the model again");
  }
  return saved;
}

/// Lists each variable in the checkpoint by its checkpoint key, whether or not
/// the model has it.
std::map<std::string, SavedVariable, std::less<>>
listVariables(const Checkpoint &checkpoint) {
  std::map<std::string, SavedVariable, std::less<>> variables;
  for (const auto &[checkpointKey, entry] : checkpoint.entries())
    if (StringRef key = checkpointKey; !key.starts_with('\0') &&
                                       key.consume_back(kValueSuffix) &&
                                       findTFDType(entry.dtype())) {
      TensorSpec spec = specOf(entry, "");
      variables[checkpointKey] = {key.str(), spec, spec.shape, checkpointKey};
    }
  return variables;
}

void addObjectTable(const Objects &objects, int id, const std::string &name,
                    const SavedObject *saved, std::vector<SavedTable> &tables) {
  if (!saved || saved->attributes().empty()) {
    // The entry has no keys, so reading it throws. A table whose contents are
    // missing must not appear to be empty.
    if (!objects[id].saveable_objects().empty())
      tables.push_back({name});
    return;
  }
  // The checkpoint lists either the two tensors' keys, or their common prefix.
  for (const auto &tensor : saved->attributes())
    if (StringRef key = tensor.checkpoint_key(); !key.ends_with("-values")) {
      key.consume_back("-keys");
      tables.push_back({name, text(key, "-keys"), text(key, "-values"),
                        objects.creatorOf(id).str()});
    }
}

// TensorFlow 1.

/// Returns the names of the variables that some Assign may give another shape.
llvm::StringSet<> findReshaped(const Nodes &nodes) {
  llvm::StringSet<> names;
  for (const proto::Node &node : nodes)
    if (const auto *checks = findEntry(node.attr(), "validate_shape");
        node.op() == "Assign" && node.input_size() > 0 && checks &&
        !checks->b())
      names.insert(Edge(node.input(0)).node);
  return names;
}

SavedVariable restoredVariable(const proto::Node &node, const std::string &key,
                               const RestoredFrom &from,
                               const proto::BundleEntry &entry,
                               bool mayChangeShape) {
  TensorSpec spec = specOf(entry, key);
  TensorSpec declared{"", importDType(attributeOf(node, "dtype").type()),
                      importShape(attributeOf(node, "shape").shape())};
  Shape whole = spec.shape.value_or(Shape());
  std::optional<SavedPart> part = from.partOf(whole);
  if (part)
    spec.shape = part->shape;
  else if (from.isReshaped && declared.shape &&
           !llvm::is_contained(*declared.shape, kOpenSize) &&
           numElements(*declared.shape) == numElements(whole))
    spec.shape = declared.shape;

  // Old graphs write an open shape as a scalar's, and a session lets a resource
  // variable be restored with any.
  if (mayChangeShape ||
      (!admits(declared, spec) &&
       (declared.shape == Shape() || node.op() == "VarHandleOp")))
    declared.shape.reset();
  requireFit(declared, spec, from.checkpointKey);
  return {key, spec, part ? spec.shape : declared.shape, from.checkpointKey,
          part};
}

/// Throws unless two tensors that are restored into one variable are equal. A
/// session would restore both concurrently, and keep either.
void requireSameValue(const SavedVariable &first, const SavedVariable &second,
                      const Checkpoint &checkpoint) {
  require(
      areSame(read(first, checkpoint), read(second, checkpoint)),
      ErrorKind::DamagedFile, "'", first.checkpointKey, "' and '",
      second.checkpointKey,
      "' differ in the checkpoint, but are restored into the one variable '",
      first.key, "'; give each variable a shared_name of its own");
}

} // namespace

Tensor read(const SavedVariable &variable, const Checkpoint &checkpoint) {
  if (variable.part)
    return checkpoint.read(variable.checkpointKey, *variable.part);
  Tensor whole = checkpoint.read(variable.checkpointKey);
  return {whole.dtype(), variable.spec.shape.value_or(Shape()), whole.data(),
          std::make_shared<Tensor>(whole)};
}

bool areSame(const Tensor &a, const Tensor &b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.dtype() == DType::String ? llvm::equal(a.strings(), b.strings())
                                     : a.bytes() == b.bytes());
}

SavedState findObjectState(const Objects &objects,
                           const FunctionLibrary &library,
                           const Checkpoint &checkpoint, SharedNames &names) {
  SavedState state;
  proto::CheckpointObjects saved = readObjects(checkpoint);
  auto variables = listVariables(checkpoint);
  for (auto [index, match] : llvm::enumerate(objects.matchIn(saved))) {
    auto id = static_cast<int>(index);
    if (StringRef name = tableNameOf(id, library, objects); !name.empty())
      addObjectTable(objects, id, name.str(), match, state.tables);
    if (!objects[id].has_variable())
      continue;
    const proto::SavedObject::Variable &own = objects[id].variable();
    require(match != nullptr, ErrorKind::DamagedFile,
            "the checkpoint lacks the variable '", own.name(), "'", kRemedy);
    for (const auto &tensor : match->attributes()) {
      auto found = variables.find(tensor.checkpoint_key());
      if (found == variables.end())
        continue;
      SavedVariable &variable = found->second;
      variable.spec.name = own.name().empty() ? tensor.full_name() : own.name();
      variable.declaredShape = importShape(own.shape());
      requireFit({"", importDType(own.dtype()), variable.declaredShape},
                 variable.spec, variable.checkpointKey);
      state.keyOfObject[id] = variable.key;
    }
  }
  for (const SavedVariable &variable : llvm::make_second_range(variables)) {
    names.reserve(variable.key);
    state.variables.push_back(variable);
  }
  return state;
}

SavedState findGraphState(const proto::MetaGraph &meta, const Graph &graph,
                          const FunctionLibrary &library,
                          const Checkpoint &checkpoint, SharedNames &names) {
  Restores restores = findRestores(meta, graph, library);
  SavedState state;
  state.tables = std::move(restores.tables);
  if (!checkpoint.exists())
    return state;
  const Nodes &nodes = meta.graph_def().node();
  llvm::StringSet<> reshaped = findReshaped(nodes);
  std::map<SharedName, size_t> firstOf;
  for (const proto::Node &node : nodes) {
    auto restore = restores.variables.find(node.name());
    if (restore == restores.variables.end() || !declaresVariable(node))
      continue;
    const RestoredFrom &from = restore->second;
    auto entry = checkpoint.entries().find(from.checkpointKey);
    require(entry != checkpoint.entries().end(), ErrorKind::DamagedFile,
            "the checkpoint lacks '", from.checkpointKey,
            "', which the model's saver restores into '", node.name(), "'",
            kRemedy);
    if (!findTFDType(entry->second.dtype()))
      continue;
    SharedName shared = sharedNameOf(node, "");
    auto [first, isNew] = firstOf.try_emplace(shared, state.variables.size());
    state.variables.push_back(
        restoredVariable(node, names.nameOf(shared, node.name()), from,
                         entry->second, reshaped.contains(node.name())));
    if (!isNew)
      requireSameValue(state.variables[first->second], state.variables.back(),
                       checkpoint);
  }
  for (const proto::Node &node : nodes)
    if (auto first = declaresVariable(node)
                         ? firstOf.find(sharedNameOf(node, ""))
                         : firstOf.end();
        first != firstOf.end()) {
      state.keyOfNode[node.name()] = state.variables[first->second].key;
      names.reserve(node.name());
    }
  return state;
}

} // namespace statelift
