// All of a loaded model that is not state: its source, its schema and its
// compiled code. Forks share one module, and threads may use it at once. Every
// function throws Error.
#pragma once

#include "Base/ProcessForks.h"
#include "Driver/CompiledSignature.h"
#include "Source/Source.h"

namespace statelift {

class Module;

/// A signature as the module has it, apart from any state. It is imported when
/// it is first needed.
class ModuleSignature {
public:
  ModuleSignature(Module &module, std::string name);

  /// Returns the place of an input in `spec.inputs`.
  size_t indexOf(std::string_view input) const;
  /// Returns `value` as a call takes it for that input, or the input's default
  /// if `value` is null.
  Tensor accept(size_t index, Tensor value) const;

  /// Imports the signature anew, and runs no pass on it.
  OwningOpRef<ModuleOp> import(MLIRContext &context) const;
  /// Imports the signature if this is its first use.
  CompiledSignature &compiled();
  /// Like `compiled`, but also runs the initializers that a call needs.
  CompiledSignature &initialized(CancellationToken &cancellation);

  const std::string name;
  const SignatureSpec spec;

private:
  Module &module;
  std::mutex importMutex;
  std::optional<CompiledSignature> imported;
  std::atomic<bool> isInitialized = false;
};

class Module {
public:
  /// Each function of the API holds one while it uses the module. It makes
  /// fork(2) wait, and has the cancellation token for that use.
  class Use {
  public:
    /// Throws Error if the module cannot be used here: from within one of its
    /// own calls, or after a fork of the process has abandoned it.
    explicit Use(Module &module);

  private:
    ForkGate::Entry entry;

  public:
    CancellationToken cancellation;
  };

  /// Opens the model, and runs the initializers of its saved variables.
  Module(const std::filesystem::path &path, const LoadOptions &options);

  /// `name` may also be that of a saved function's trace, or of a function that
  /// needs no inputs to choose one.
  ModuleSignature &signature(std::string_view name);
  /// Throws the error for a caller that has named no signature, if the model
  /// has none.
  void requireSignatures() const;

  /// Declares all the state that any signature has, with its starting values.
  /// Until then the schema has only what the checkpoint and the signatures used
  /// so far have brought.
  void completeSchema(CancellationToken &cancellation);
  /// Also declares the state that only saved functions have, such as their
  /// random streams. It is not part of `completeSchema`, since a Keras model
  /// has hundreds of traces that nobody calls.
  void declareStateOfFunctions(CancellationToken &cancellation);

  ForkGate gate;
  std::optional<Profile> profile;
  std::optional<Trace> trace;
  Environment environment;
  Schema &schema = environment.schema;
  const std::unique_ptr<Source> source;

private:
  friend class ModuleSignature;

  /// Returns a function that runs initializers, and makes what they write the
  /// starting value for every state.
  std::function<void(Source::Import)>
  initializerRunner(CancellationToken &cancellation);

  /// Imports a signature, to declare its state.
  void declareStateOf(StringRef name, MLIRContext &context);

  std::function<bool()> shouldStop;
  std::atomic<bool> isSchemaComplete = false;
  std::atomic<bool> areFunctionsDeclared = false;

  std::mutex signaturesMutex;
  std::map<std::string, ModuleSignature, std::less<>> signatures;
};

} // namespace statelift
