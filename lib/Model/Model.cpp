#include "Model/State.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Threading.h"

namespace statelift {

Model::State::State(const std::filesystem::path &path,
                    const LoadOptions &options) {
  require(options.threads >= 0, "the number of threads cannot be ",
          options.threads);
  environment.threads = static_cast<int>(
      options.threads > 0
          ? options.threads
          : llvm::hardware_concurrency().compute_thread_count());
  environment.chains = !llvm::sys::Process::GetEnv("STATELIFT_NO_CHAINS");
  if (options.profile)
    environment.profile.emplace();
  if (options.trace)
    environment.trace.emplace();
  source = Source::open(path, options, *environment.context, environment.store);
  initialize(std::nullopt);
}

void Model::State::initialize(std::optional<StringRef> signature) {
  source->initialize(signature, [&](Source::Importer import) {
    Routine(std::move(import), environment).call({});
  });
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

std::string Model::profile() const {
  require(state->environment.profile.has_value(),
          "the model was loaded without the option to profile it");
  return state->environment.profile->report();
}

void Model::writeTrace(const std::filesystem::path &file) const {
  require(state->environment.trace.has_value(),
          "the model was loaded without the option to trace it");
  state->environment.trace->write(file);
}

} // namespace statelift
