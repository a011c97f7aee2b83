// Saving a model's variables and tables to a file, and loading them from one.

#include "Model/Implementation.h"
#include "Saving/StateFormats.h"
#include "Saving/StateMigrations.h"
#include "Source/RandomStreams.h"
#include "Text/Choices.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

constexpr std::string_view kTables = "_table/";

std::string keysOf(StringRef table) { return text(kTables, table, "/keys"); }
std::string valuesOf(StringRef table) {
  return text(kTables, table, "/values");
}

const Variable &variableFor(const std::string &key, Store &store) {
  if (const Variable *variable = store.variables.find(key))
    return *variable;
  auto keys = llvm::make_first_range(store.variables.byKey);
  std::vector<std::string> known(keys.begin(), keys.end());
  for (const auto &[name, spec] : store.tables.specs)
    if (!spec.isStatic)
      llvm::append_values(known, keysOf(name), valuesOf(name));
  fail("'", key, "' is no key of the model; ",
       offerChoices(key, known, "keys"));
}

/// Refuses what cannot be right by its key and shape, however large it is.
void screen(Store &store, const SavedModel *model, const std::string &key,
            const Shape &shape) {
  if (key.starts_with(kTables) || isUnrestoredNode(key, model))
    return;
  std::vector<std::string> streams = streamsOfCallSites(store.variables, key);
  const Variable &variable =
      variableFor(streams.empty() ? key : streams.front(), store);
  if (variable.declared && variable.declared->dtype != DType::String &&
      !isStreamOfThreeNumbers(key, shape))
    variable.declared->requireShape(shape, text("the variable '", key, "'"));
}

/// What a file holds, checked against the model, of which it changes nothing.
class IncomingState {
public:
  IncomingState(const fs::path &file, NamedTensors tensors, Store &store)
      : hasPairs(stateFormatOf(file) == StateFormat::Safetensors),
        store(store) {
    for (const auto &[name, spec] : store.tables.specs)
      takeTable(name, spec, tensors);
    for (const auto &[key, tensor] : tensors)
      takeVariable(key, tensor);
  }

  /// A run that resumed with only some of its weights would be quietly wrong.
  /// Strings may be left out, as a bundle leaves them out.
  void requireAllOf(const SavedModel &model) const {
    std::vector<std::string> missing;
    for (const SavedVariable &saved : model.state.variables)
      if (saved.spec.dtype != DType::String && !variables.contains(saved.key))
        missing.push_back(saved.key);
    constexpr size_t kMaxListed = 5;
    size_t unlisted = missing.size() - std::min(missing.size(), kMaxListed);
    require(missing.empty(), "it lacks the variable",
            missing.size() > 1 ? "s " : " ",
            quotedList(ArrayRef(missing).drop_back(unlisted)),
            unlisted ? text(" and ", unlisted, " more") : "",
            "; to change only some variables, assign those to model.variables");
  }

  void apply() {
    store.reset();
    for (auto &[key, value] : variables)
      store.variables.get(key).assign(std::move(value));
    for (auto &[name, contents] : tables)
      store.tables.replace(name, std::move(contents));
  }

private:
  Tensor decode(const Tensor &stored, const TensorSpec &spec) const {
    Tensor joined = hasPairs && spec.dtype == DType::Complex128
                        ? joinComplexPairs(stored)
                        : Tensor();
    return joined && spec.admits(joined.shape()) ? joined : stored;
  }

  void takeTable(const std::string &name, const TableSpec &spec,
                 NamedTensors &tensors) {
    if (!tensors.contains(keysOf(name)) && !tensors.contains(valuesOf(name)))
      return;
    auto take = [&](const std::string &key, const TensorSpec &column) {
      auto entry = tensors.extract(key);
      require(!entry.empty(), "it has half of a table, and lacks '", key, "'");
      return column.fit(decode(entry.mapped(), column), text("'", key, "'"));
    };
    TableContents &contents = tables[name] = {
        take(keysOf(name), spec.keys), take(valuesOf(name), spec.values)};
    require(ArrayRef(contents.keys.shape()).take_front() ==
                ArrayRef(contents.values.shape()).take_front(),
            "the table '", name, "' has keys of shape ", contents.keys.shape(),
            ", but values of shape ", contents.values.shape());
  }

  void takeVariable(const std::string &key, const Tensor &stored) {
    const Variable &variable = variableFor(key, store);
    Tensor value = variable.accept(decode(stored, variable.spec));
    auto [earlier, isNew] = variables.try_emplace(variable.key, value);
    if (variable.keys.size() > 1)
      require(isNew || areSame(earlier->second, value),
              "it has different values for ", quotedList(variable.keys),
              ", which are one variable");
    else
      require(isNew, "it has '", variable.key,
              "' twice, by its key and by its name");
  }

  bool hasPairs;
  Store &store;
  NamedTensors variables;
  std::map<std::string, TableContents> tables;
};

} // namespace

void Model::checkSaveState(const fs::path &file) const {
  stateFormatOf(file);
  checkWritable(file);
}

void Model::saveState(const fs::path &file) const {
  std::scoped_lock lock(state->mutex);
  state->completeVariables();
  NamedTensors tensors;
  for (Variable &variable : llvm::make_second_range(state->variables.byKey))
    if (variable.isInitialized())
      for (const std::string &key : variable.keys)
        // What could not be loaded again must not replace an earlier file.
        tensors[key] = variable.accept(variable.read());
  for (const auto &[name, contents] :
       state->environment.store.tables.contents())
    require(tensors.try_emplace(keysOf(name), contents.keys).second &&
                tensors.try_emplace(valuesOf(name), contents.values).second,
            "a variable has the key that the table '", name,
            "' needs; rename it");
  writeStateFile(file, std::move(tensors));
}

void Model::loadState(const fs::path &file) {
  std::scoped_lock lock(state->mutex);
  state->completeVariables();
  Store &store = state->environment.store;
  const SavedModel *model = state->source->savedModel();
  NamedTensors tensors =
      readStateFile(file, std::bind_front(screen, std::ref(store), model));
  try {
    migrateState(tensors, store.variables, model);
    IncomingState incoming(file, std::move(tensors), store);
    if (model)
      incoming.requireAllOf(*model);
    incoming.apply();
  } catch (const Error &error) {
    fail("cannot load ", file, ": ", error.what());
  }
}

} // namespace statelift
