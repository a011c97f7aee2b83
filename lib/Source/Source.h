#pragma once

#include "Base/Cancellation.h"
#include "SavedModel/SavedModel.h"
#include "State/Schema.h"

namespace statelift {

/// A model as it is on disk, in whichever format. Threads may use it at
/// once. Every function throws Error.
class Source {
public:
  /// Declares the model's saved variables and tables in `schema`. A format that
  /// is parsed as IR calls `makeContext`.
  static std::unique_ptr<Source>
  open(const std::filesystem::path &path, const LoadOptions &options,
       Schema &schema,
       function_ref<std::unique_ptr<MLIRContext>()> makeContext);
  virtual ~Source() = default;

  virtual std::vector<std::string> signatureNames() const = 0;
  /// Here and below, the name may also be that of a saved function's trace.
  virtual SignatureSpec signature(StringRef name) const = 0;
  /// Returns a verified module whose only public function is the signature.
  /// Each of its named variables and tables is in the schema, under that name.
  virtual OwningOpRef<ModuleOp> import(StringRef name,
                                       MLIRContext &context) const = 0;

  using Import = function_ref<OwningOpRef<ModuleOp>(MLIRContext &)>;
  /// Imports and runs a module whose only public function has no arguments and
  /// no results.
  using Run = function_ref<void(Import)>;

  // Each of these passes `run` some of the initializers that have not run yet.
  // If there are any, it first waits for those that other threads are running.

  /// Runs those that decide what the saved variables hold. One that fails is
  /// left for the signatures that need it.
  virtual void initializeAtLoad(Run run, CancellationToken &cancellation) {}
  /// Runs those of any variable, and of the mutable tables, in the same way.
  virtual void initializeState(Run run, CancellationToken &cancellation) {}
  /// Runs those that the signature needs. After an error it may be tried again.
  virtual void initializeFor(StringRef signature, Run run,
                             CancellationToken &cancellation) {}

  /// Returns null if the model is in another format.
  virtual const SavedModel *savedModel() const { return nullptr; }

  /// Returns the path of each saved tf.function.
  std::vector<std::string> functionNames() const;
  std::optional<SavedFunction> findFunction(StringRef path) const;
};

} // namespace statelift
