// A model is a module, which its forks share, and a state of its own. Whatever
// reads much of the state, as saving does, works on a snapshot, so that calls
// go on meanwhile.

#include "Base/Memory.h"
#include "Export/Bundle.h"
#include "Inspect/Describe.h"
#include "Model/Signature.h"
#include "Saving/SavedModelCopy.h"
#include "Saving/StateFiles.h"

namespace fs = std::filesystem;

namespace statelift {

struct Model::Implementation {
  /// Returns null if no variable has that key or name.
  const Variable *findVariable(std::string_view keyOrName,
                               CancellationToken &cancellation) const {
    const Variable *variable = module->schema.variables.find(keyOrName);
    if (variable && variable->startsInitialized())
      return variable;
    module->completeSchema(cancellation);
    return module->schema.variables.find(keyOrName);
  }

  const Variable &getVariable(std::string_view keyOrName,
                              CancellationToken &cancellation) const {
    const Variable *variable = findVariable(keyOrName, cancellation);
    return variable ? *variable : module->schema.variables.get(keyOrName);
  }

  /// Makes the model's saves and loads take turns, so that an earlier snapshot
  /// never overwrites the file of a later one. Calls do not wait for it.
  ReadWriteLock::Guard lockFiles(CancellationToken &cancellation) {
    return {filesLock, ReadWriteLock::Mode::Write, cancellation};
  }

  std::shared_ptr<Module> module;
  std::unique_ptr<State> state;
  ReadWriteLock filesLock;
  std::mutex signaturesMutex;
  std::map<std::string_view, BoundSignature> signatures;
};

Model::Model(const fs::path &path, const LoadOptions &options)
    : self(throwingOnlyErrors([&] {
        auto module = std::make_shared<Module>(path, options);
        return std::make_unique<Implementation>(
            module, std::make_unique<State>(module->schema));
      })) {}
Model::Model(std::unique_ptr<Implementation> self) : self(std::move(self)) {}
Model::Model(Model &&) noexcept = default;

Model &Model::operator=(Model &&other) noexcept {
  Model replaced(std::move(other));
  std::swap(self, replaced.self);
  return *this;
}

Model::~Model() {
  if (!self)
    return;
  // A thread that fork(2) left behind may have half changed it, so it is
  // leaked.
  if (self->module->gate.isAbandoned()) {
    std::ignore = self.release();
    return;
  }
  // Other forks share the values, so fork(2) must wait until they are released.
  ForkGate::Entry entry(self->module->gate);
  self->state.reset();
}

Model Model::fork() const {
  Module::Use use(*self->module);
  return Model(std::make_unique<Implementation>(
      self->module, self->state->fork(use.cancellation)));
}

std::vector<std::string> Model::signatureNames() const {
  return self->module->source->signatureNames();
}

Signature &Model::signature(std::string_view name) {
  Module::Use use(*self->module);
  ModuleSignature &shared = self->module->signature(name);
  std::scoped_lock lock(self->signaturesMutex);
  return self->signatures
      .try_emplace(shared.name, *self->module, shared, *self->state)
      .first->second;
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
  Module::Use use(*self->module);
  self->module->completeSchema(use.cancellation);
  std::vector<std::string> keys;
  for (const Variable *variable : self->state->initializedAmong(
           self->module->schema.variables.list(), use.cancellation))
    llvm::append_range(keys, variable->keys);
  llvm::sort(keys);
  return keys;
}

bool Model::hasVariable(std::string_view keyOrName) const {
  Module::Use use(*self->module);
  const Variable *variable = self->findVariable(keyOrName, use.cancellation);
  return variable &&
         !self->state->initializedAmong(variable, use.cancellation).empty();
}

Tensor Model::variable(std::string_view keyOrName) const {
  Module::Use use(*self->module);
  return self->state->get(self->getVariable(keyOrName, use.cancellation),
                          use.cancellation);
}

void Model::setVariable(std::string_view keyOrName, const Tensor &value) {
  Module::Use use(*self->module);
  const Variable &variable = self->getVariable(keyOrName, use.cancellation);
  Tensor accepted = variable.accept(value);
  self->state->set(variable,
                   accepted.data() == value.data() ? value.clone() : accepted,
                   use.cancellation);
}

void Model::reset() {
  Module::Use use(*self->module);
  self->state->replaceWith(std::make_unique<State>(self->module->schema),
                           use.cancellation);
}

void Model::checkSaveState(const fs::path &file) const { checkStateFile(file); }

void Model::saveState(const fs::path &file) const {
  Module::Use use(*self->module);
  self->module->completeSchema(use.cancellation);
  ReadWriteLock::Guard turn = self->lockFiles(use.cancellation);
  writeState(*self->state->snapshot(use.cancellation), file);
}

void Model::loadState(const fs::path &file) {
  Module::Use use(*self->module);
  self->module->completeSchema(use.cancellation);
  ReadWriteLock::Guard turn = self->lockFiles(use.cancellation);
  self->state->replaceWith(
      readState(file, self->module->schema, self->module->source->savedModel()),
      use.cancellation);
}

void Model::checkSave(const fs::path &folder) const {
  checkSavedModelCopy(*self->module, folder);
}

void Model::save(const fs::path &folder) const {
  Module::Use use(*self->module);
  ReadWriteLock::Guard turn = self->lockFiles(use.cancellation);
  writeSavedModelCopy(*self->module, *self->state->snapshot(use.cancellation),
                      folder, use.cancellation);
}

std::string Model::describe(bool asJson) const {
  Module::Use use(*self->module);
  return describeModule(*self->module, asJson);
}

std::string Model::draw() const {
  Module::Use use(*self->module);
  return drawModule(*self->module);
}

std::vector<std::string>
Model::writeBundle(const fs::path &folder, const BundleOptions &options) const {
  Module::Use use(*self->module);
  ReadWriteLock::Guard turn = self->lockFiles(use.cancellation);
  return statelift::writeBundle(*self->module, *self->state, folder, options,
                                use.cancellation);
}

std::string Model::profile() const {
  Module::Use use(*self->module);
  require(self->module->profile.has_value(),
          "the model was loaded without the option to profile it");
  return self->module->profile->report();
}

void Model::writeTrace(const fs::path &file) const {
  Module::Use use(*self->module);
  require(self->module->trace.has_value(),
          "the model was loaded without the option to trace it");
  self->module->trace->write(file);
}

} // namespace statelift
