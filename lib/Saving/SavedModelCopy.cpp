#include "Saving/SavedModelCopy.h"

#include "SavedModel/Copying.h"
#include "SavedModel/ImportSignature.h"
#include "SavedModel/SessionBindings.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

const SavedModel &requireSavedModel(const Source &source) {
  const SavedModel *model = source.savedModel();
  require(
      model != nullptr, ErrorKind::Unsupported,
      "only a SavedModel can be saved as one, and this is a frozen graph or "
      "a .mlir file; save its state to a .safetensors or .npz file");
  return *model;
}

/// Returns the saved variables' values, by the keys of the checkpoint.
NamedTensors valuesOfVariables(const SavedModel &model, State &snapshot) {
  const Variables &variables = snapshot.schema.variables;
  NamedTensors values;
  NamedTensors partitioned;
  for (const SavedVariable &saved : model.state.variables) {
    // A call may have given the variable a shape that TensorFlow would refuse
    // to load, so it is checked.
    const Variable &variable = variables.get(saved.key);
    Tensor value = variable.accept(snapshot.read(variable).tensor);
    if (!saved.part) {
      require(
          areSame(values.try_emplace(saved.checkpointKey, value).first->second,
                  value),
          "the variable '", saved.key,
          "' differs from another that is also "
          "saved as '",
          saved.checkpointKey, "'; save the state to a file");
      continue;
    }
    Tensor &whole = partitioned[saved.checkpointKey];
    if (!whole)
      whole = model.checkpoint.read(saved.checkpointKey);
    saved.part->pasteInto(whole, value);
  }
  values.merge(partitioned);
  for (const auto &[checkpointKey, key] : findSessionBindings(model))
    if (auto copy = values.find(checkpointKey); copy != values.end())
      copy->second = snapshot.read(variables.get(key)).tensor;
  return values;
}

void addTables(const SavedModel &model, Environment &environment,
               State &snapshot, NamedTensors &values,
               CancellationToken &cancellation) {
  // Contents from a state file may repeat keys, or have them in other buckets
  // than TensorFlow's. A call that asks for the table's size builds the table
  // from them, which corrects both.
  for (const SavedTable &saved : model.state.tables)
    if (std::array<Tensor, 1> size;
        snapshot.isPending(environment.schema.tables.get(saved.name)))
      CompiledSignature(
          [&](MLIRContext &context) {
            return importTableSize(model, &context, saved);
          },
          environment)
          .call(snapshot, {}, size, cancellation);
  std::map<std::string, TableContents> contents = snapshot.contentsOfTables();
  for (const SavedTable &saved : model.state.tables) {
    require(model.checkpoint.entries().contains(saved.keys) &&
                model.checkpoint.entries().contains(saved.values),
            ErrorKind::DamagedFile, "the checkpoint lacks the table '",
            saved.name, "'");
    if (auto table = contents.find(saved.name); table != contents.end()) {
      values[saved.keys] = table->second.keys;
      values[saved.values] = table->second.values;
    }
  }
}

} // namespace

void checkSavedModelCopy(const Module &module, const fs::path &folder) {
  checkCopy(requireSavedModel(*module.source), folder);
}

void writeSavedModelCopy(Module &module, State &snapshot,
                         const fs::path &folder,
                         CancellationToken &cancellation) {
  const SavedModel &model = requireSavedModel(*module.source);
  NamedTensors values = valuesOfVariables(model, snapshot);
  addTables(model, module.environment, snapshot, values, cancellation);
  writeCopy(model, folder, values);
}

} // namespace statelift
