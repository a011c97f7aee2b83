// A model is a module, which its forks share, and a state of its own. Whatever
// reads much of the state, as saving does, works on a snapshot, so that calls
// go on meanwhile.

#include "Base/Memory.h"
#include "Export/Bundle.h"
#include "Export/Native/Library.h"
#include "Inspect/Describe.h"
#include "Inspect/DescribeGraph.h"
#include "Model/Function.h"
#include "Model/Signature.h"
#include "Saving/SavedModelCopy.h"
#include "Saving/StateFiles.h"
#include "Text/Choices.h"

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

  Signature &bindSignature(std::string_view name) {
    Module::Use use(*module);
    ModuleSignature &shared = module->signature(name);
    std::scoped_lock lock(signaturesMutex);
    return signatures.try_emplace(shared.name, *module, shared, *state)
        .first->second;
  }

  /// Returns null if no function has that path. Unless `mayBeHidden` is set, it
  /// does so too if a signature has the same name.
  Signature *bindFunction(std::string_view path, bool mayBeHidden) {
    Module::Use use(*module);
    std::scoped_lock lock(signaturesMutex);
    if (!mayBeHidden &&
        (signatures.contains(path) ||
         llvm::is_contained(module->source->signatureNames(), path)))
      return nullptr;
    if (auto known = functions.find(path); known != functions.end())
      return &known->second;
    std::optional<SavedFunction> saved = module->source->findFunction(path);
    if (!saved)
      return nullptr;
    return &functions
                .try_emplace(
                    std::string(path), std::move(*saved),
                    std::bind_front(&Implementation::bindSignature, this))
                .first->second;
  }

  std::shared_ptr<Module> module;
  std::unique_ptr<State> state;
  ReadWriteLock filesLock;
  std::mutex signaturesMutex;
  std::map<std::string_view, BoundSignature> signatures;
  std::map<std::string, BoundFunction, std::less<>> functions;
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
  Signature *function = self->bindFunction(name, /*mayBeHidden=*/false);
  return function ? *function : self->bindSignature(name);
}

Signature &Model::defaultSignature() {
  std::vector<std::string> names = signatureNames();
  if (names.empty()) {
    std::vector<std::string> paths = functionNames();
    if (paths.size() != 1 && !llvm::is_contained(paths, "__call__"))
      self->module->requireSignatures();
    return function(paths.size() == 1 ? paths[0] : "__call__");
  }
  require(names.size() == 1 || llvm::is_contained(names, "serving_default"),
          "the model has several signatures; name one of ", quotedList(names));
  return signature(names.size() == 1 ? names[0] : "serving_default");
}

std::vector<std::string> Model::functionNames() const {
  return self->module->source->functionNames();
}

Signature &Model::function(std::string_view path) {
  if (Signature *function = self->bindFunction(path, /*mayBeHidden=*/true))
    return *function;
  if (!hasFunction(path))
    fail("the model has no function '", path, "'; ",
         offerChoices(path, functionNames(), "functions"));
  return self->bindSignature(path);
}

bool Model::hasFunction(std::string_view path) const {
  const SavedModel *saved = self->module->source->savedModel();
  return saved &&
         (saved->functions.find(path) || saved->functions.findTrace(path));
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
  auto read = [&] {
    return readState(file, self->module->schema,
                     self->module->source->savedModel());
  };
  std::unique_ptr<State> loaded;
  try {
    loaded = read();
  } catch (const Error &error) {
    // The file may have the random stream of a function that this process has
    // not called.
    if (error.kind() != ErrorKind::BadInput || functionNames().empty())
      throw;
    self->module->declareStateOfFunctions(use.cancellation);
    loaded = read();
  }
  self->state->replaceWith(std::move(loaded), use.cancellation);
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

void Model::writeLibrary(const fs::path &folder,
                         const LibraryOptions &options) const {
  Module::Use use(*self->module);
  ReadWriteLock::Guard turn = self->lockFiles(use.cancellation);
  statelift::writeLibrary(*self->module, *self->state, folder, options,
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

std::optional<std::string> describeFrozenGraph(const fs::path &path,
                                               bool asJson) {
  return throwingOnlyErrors([&] { return describeGraphFile(path, asJson); });
}

} // namespace statelift
