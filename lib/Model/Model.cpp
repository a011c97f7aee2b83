#include "Dialect/Registry.h"
#include "Model/State.h"

namespace statelift {

Model::State::State(const std::filesystem::path &path,
                    const LoadOptions &options)
    : context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  source = Source::open(path, options, context, variables);
}

LoadedSignature &Model::State::signature(std::string_view name) {
  if (auto found = signatures.find(name); found != signatures.end())
    return found->second;
  std::vector<std::string> names = source->signatureNames();
  require(llvm::is_contained(names, name), "the model has no signature '", name,
          "'; it has ", quotedList(names));
  return signatures.try_emplace(std::string(name), *this, std::string(name))
      .first->second;
}

Model::Model(const std::filesystem::path &path, const LoadOptions &options)
    : state(std::make_unique<State>(path, options)) {}
Model::Model(Model &&) noexcept = default;
Model &Model::operator=(Model &&) noexcept = default;
Model::~Model() = default;

std::vector<std::string> Model::signatureNames() const {
  return state->source->signatureNames();
}

Signature &Model::signature(std::string_view name) {
  std::scoped_lock lock(state->mutex);
  return state->signature(name);
}

Signature &Model::defaultSignature() {
  std::vector<std::string> names = signatureNames();
  require(!names.empty(),
          "the model has no signatures; pass some to tf.saved_model.save");
  require(names.size() == 1 || llvm::is_contained(names, "serving_default"),
          "the model has several signatures; name one of ", quotedList(names));
  return signature(names.size() == 1 ? names[0] : "serving_default");
}

std::vector<std::string> Model::variableKeys() const {
  std::scoped_lock lock(state->mutex);
  std::vector<std::string> keys;
  for (const auto &[key, variable] : state->variables.byKey)
    if (variable.isInitialized())
      keys.push_back(key);
  return keys;
}

bool Model::hasVariable(std::string_view keyOrName) const {
  std::scoped_lock lock(state->mutex);
  Variable *variable = state->variables.find(keyOrName);
  return variable && variable->isInitialized();
}

Tensor Model::variable(std::string_view keyOrName) const {
  std::scoped_lock lock(state->mutex);
  return state->variables.get(keyOrName).read().clone();
}

} // namespace statelift
