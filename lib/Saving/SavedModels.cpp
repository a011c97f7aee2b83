// Writing a SavedModel that has the current variables and tables.

#include "Model/Implementation.h"
#include "SavedModel/Copying.h"
#include "SavedModel/ImportSignature.h"
#include "SavedModel/SessionBindings.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

const SavedModel &requireSavedModel(const Source &source) {
  const SavedModel *model = source.savedModel();
  require(
      model != nullptr,
      "only a SavedModel can be saved as one, and this is a frozen graph or "
      "a .mlir file; save its state to a .safetensors or .npz file");
  return *model;
}

/// By the keys of the checkpoint.
NamedTensors valuesOfVariables(const SavedModel &model, Variables &variables) {
  NamedTensors values;
  NamedTensors partitioned;
  for (const SavedVariable &saved : model.state.variables) {
    // TensorFlow would not load one that a call has given a wrong shape.
    Variable &variable = variables.get(saved.key);
    Tensor value = variable.accept(variable.read());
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
      copy->second = variables.get(key).read();
  return values;
}

void addTables(const SavedModel &model, Environment &environment,
               NamedTensors &values) {
  Tables &tables = environment.store.tables;
  // Contents from a state file may repeat keys, or have them in other buckets
  // than TensorFlow's. The table itself puts that right.
  for (const SavedTable &saved : model.state.tables)
    if (std::array<Tensor, 1> size; tables.isWaiting(saved.name))
      CompiledSignature(
          importTableSize(model, environment.context.get(), saved), environment)
          .call({}, size);
  std::map<std::string, TableContents> contents = tables.contents();
  for (const SavedTable &saved : model.state.tables) {
    require(model.checkpoint.entries().contains(saved.keys) &&
                model.checkpoint.entries().contains(saved.values),
            "the checkpoint lacks the table '", saved.name, "'");
    if (auto table = contents.find(saved.name); table != contents.end()) {
      values[saved.keys] = table->second.keys;
      values[saved.values] = table->second.values;
    }
  }
}

} // namespace

void Model::checkSave(const fs::path &folder) const {
  checkCopy(requireSavedModel(*state->source), folder);
}

void Model::save(const fs::path &folder) const {
  std::scoped_lock lock(state->mutex);
  const SavedModel &model = requireSavedModel(*state->source);
  NamedTensors values = valuesOfVariables(model, state->variables);
  addTables(model, state->environment, values);
  writeCopy(model, folder, values);
}

} // namespace statelift
