#include "Saving/StateFiles.h"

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

const Variable &variableFor(const std::string &key, Schema &schema) {
  if (const Variable *variable = schema.variables.find(key))
    return *variable;
  std::vector<std::string> known;
  for (const Variable *variable : schema.variables.list())
    known.push_back(variable->key);
  for (const auto &[name, spec] : schema.tables.specs())
    if (!spec.isStatic)
      llvm::append_values(known, keysOf(name), valuesOf(name));
  fail("'", key, "' is no key of the model; ",
       offerChoices(key, known, "keys"));
}

/// Refuses what cannot be right by its key and shape, however large it is.
void screen(Schema &schema, const SavedModel *model, const std::string &key,
            const Shape &shape) {
  if (key.starts_with(kTables) || isUnrestoredNode(key, model))
    return;
  std::vector<std::string> streams = streamsOfCallSites(schema.variables, key);
  const Variable &variable =
      variableFor(streams.empty() ? key : streams.front(), schema);
  if (variable.declared && variable.declared->dtype != DType::String &&
      !isStreamOfThreeNumbers(key, shape))
    variable.declared->requireShape(shape, text("the variable '", key, "'"));
}

/// What a file holds, checked against the model's schema.
class IncomingState {
public:
  IncomingState(const fs::path &file, NamedTensors tensors, Schema &schema)
      : hasPairs(stateFormatOf(file) == StateFormat::Safetensors),
        schema(schema) {
    for (const auto &[name, spec] : schema.tables.specs())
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

  std::unique_ptr<State> toState() && {
    auto state = std::make_unique<State>(schema);
    for (auto &[key, value] : variables)
      if (const Variable &variable = schema.variables.get(key);
          !isAsLoaded(variable, value))
        state->assign(variable, std::move(value));
    for (auto &[name, contents] : tables)
      state->assign(schema.tables.get(name), std::move(contents));
    return state;
  }

private:
  /// A file has the weights too. Forks that load one go on sharing those.
  static bool isAsLoaded(const Variable &variable, const Tensor &value) {
    return variable.fetch && variable.start->peek() &&
           areSame(variable.startingValue()->tensor, value);
  }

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
      require(!entry.empty(), ErrorKind::DamagedFile,
              "it has half of a table, and lacks '", key, "'");
      return column.fit(decode(entry.mapped(), column), text("'", key, "'"));
    };
    TableContents &contents = tables[name] = {
        take(keysOf(name), spec.keys), take(valuesOf(name), spec.values)};
    require(ArrayRef(contents.keys.shape()).take_front() ==
                ArrayRef(contents.values.shape()).take_front(),
            ErrorKind::DamagedFile, "the table '", name, "' has keys of shape ",
            contents.keys.shape(), ", but values of shape ",
            contents.values.shape());
  }

  void takeVariable(const std::string &key, const Tensor &stored) {
    const Variable &variable = variableFor(key, schema);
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
  Schema &schema;
  NamedTensors variables;
  std::map<std::string, TableContents> tables;
};

} // namespace

void checkStateFile(const fs::path &file) {
  stateFormatOf(file);
  checkWritable(file);
}

void writeState(State &snapshot, const fs::path &file) {
  NamedTensors tensors;
  for (const Variable *variable : snapshot.schema.variables.list())
    if (snapshot.isInitialized(*variable))
      for (const std::string &key : variable->keys)
        // What could not be loaded again must not replace an earlier file.
        tensors[key] = variable->accept(snapshot.read(*variable).tensor);
  for (const auto &[name, contents] : snapshot.contentsOfTables())
    require(tensors.try_emplace(keysOf(name), contents.keys).second &&
                tensors.try_emplace(valuesOf(name), contents.values).second,
            ErrorKind::Unsupported, "a variable has the key that the table '",
            name, "' needs; rename it");
  writeStateFile(file, std::move(tensors));
}

std::unique_ptr<State> readState(const fs::path &file, Schema &schema,
                                 const SavedModel *model) {
  NamedTensors tensors =
      readStateFile(file, std::bind_front(screen, std::ref(schema), model));
  try {
    migrateState(tensors, schema.variables, model);
    IncomingState incoming(file, std::move(tensors), schema);
    if (model)
      incoming.requireAllOf(*model);
    return std::move(incoming).toState();
  } catch (const Error &error) {
    failWithin(error, "cannot load ", file, ": ");
  }
}

} // namespace statelift
