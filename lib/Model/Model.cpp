#include "Base/Machine.h"
#include "Base/Memory.h"
#include "Model/Implementation.h"
#include "Text/Choices.h"
#include "llvm/Support/Process.h"

namespace statelift {

Model::State::State(const std::filesystem::path &path,
                    const LoadOptions &options) {
  require(options.threads >= 0, "the number of threads cannot be ",
          options.threads);
  environment.threads = options.threads > 0 ? options.threads : usableCores();
  environment.chains = !llvm::sys::Process::GetEnv("STATELIFT_NO_CHAINS");
  environment.watch.shouldStop = options.shouldStop;
  if (options.profile)
    environment.profile.emplace();
  if (options.trace)
    environment.trace.emplace();
  source = Source::open(path, options, *environment.context, environment.store);
  std::scoped_lock lock(mutex);
  initialize(std::nullopt);
}

void Model::State::runInitializer(OwningOpRef<ModuleOp> module) {
  // What it leaves is how the model starts, so a reset need not run it again.
  CompiledSignature routine(std::move(module), environment);
  variables.keepChangesOf([&] {
    environment.store.tables.keepChangesOf([&] { routine.call({}, {}); });
  });
}

void Model::State::initialize(std::optional<StringRef> signature) {
  source->initialize(signature, std::bind_front(&State::runInitializer, this));
}

void Model::State::completeVariables() {
  if (isComplete)
    return;
  for (const std::string &name : source->signatureNames()) {
    try {
      source->import(name);
    } catch (const Error &) {
      // It cannot be called, and so has no state.
      continue;
    }
  }
  source->initializeState(std::bind_front(&State::runInitializer, this));
  isComplete = true;
}

Variable *Model::State::findVariable(std::string_view keyOrName) {
  Variable *variable = variables.find(keyOrName);
  if (variable && variable->isInitialized())
    return variable;
  completeVariables();
  return variables.find(keyOrName);
}

Variable &Model::State::variable(std::string_view keyOrName) {
  Variable *found = findVariable(keyOrName);
  return found ? *found : variables.get(keyOrName);
}

LoadedSignature &Model::State::signature(std::string_view name) {
  if (auto found = signatures.find(name); found != signatures.end())
    return found->second;
  std::vector<std::string> names = source->signatureNames();
  if (!llvm::is_contained(names, name))
    fail("the model has no signature '", name, "'; ",
         offerChoices(name, names, "signatures"));
  return signatures.try_emplace(std::string(name), *this, std::string(name))
      .first->second;
}

Model::Model(const std::filesystem::path &path, const LoadOptions &options)
    : state(throwingOnlyErrors(
          [&] { return std::make_unique<State>(path, options); })) {}
Model::Model(Model &&) noexcept = default;

Model &Model::operator=(Model &&other) noexcept {
  Model replaced(std::move(other));
  std::swap(state, replaced.state);
  return *this;
}

Model::~Model() {
  if (state && state->mutex.isAbandoned())
    std::ignore = state.release();
}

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
  state->completeVariables();
  std::vector<std::string> keys;
  for (const Variable &variable :
       llvm::make_second_range(state->variables.byKey))
    if (variable.isInitialized())
      llvm::append_range(keys, variable.keys);
  llvm::sort(keys);
  return keys;
}

bool Model::hasVariable(std::string_view keyOrName) const {
  std::scoped_lock lock(state->mutex);
  Variable *variable = state->findVariable(keyOrName);
  return variable && variable->isInitialized();
}

Tensor Model::variable(std::string_view keyOrName) const {
  std::scoped_lock lock(state->mutex);
  return state->variable(keyOrName).read().clone();
}

void Model::setVariable(std::string_view keyOrName, const Tensor &value) {
  std::scoped_lock lock(state->mutex);
  Variable &variable = state->variable(keyOrName);
  Tensor accepted = variable.accept(value);
  variable.assign(accepted.data() == value.data() ? value.clone() : accepted);
}

void Model::reset() {
  std::scoped_lock lock(state->mutex);
  state->environment.store.reset();
}

std::string Model::profile() const {
  std::scoped_lock lock(state->mutex);
  require(state->environment.profile.has_value(),
          "the model was loaded without the option to profile it");
  return state->environment.profile->report();
}

void Model::writeTrace(const std::filesystem::path &file) const {
  std::scoped_lock lock(state->mutex);
  require(state->environment.trace.has_value(),
          "the model was loaded without the option to trace it");
  state->environment.trace->write(file);
}

} // namespace statelift
