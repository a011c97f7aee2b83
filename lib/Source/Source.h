#pragma once

#include "SavedModel/SavedModel.h"
#include "State/Store.h"

namespace statelift {

/// A model as it is on disk, in whichever format.
class Source {
public:
  /// Adds the model's variables to `store`. Throws Error.
  static std::unique_ptr<Source> open(const std::filesystem::path &path,
                                      const LoadOptions &options,
                                      MLIRContext &context, Store &store);
  virtual ~Source() = default;

  virtual std::vector<std::string> signatureNames() const = 0;
  virtual SignatureSpec signature(StringRef name) const = 0;
  /// A verified module whose only public function is the signature. Each of its
  /// named variables and tables is in the store, under that name.
  virtual OwningOpRef<ModuleOp> import(StringRef name) const = 0;

  /// Runs a module whose only public function takes and gives nothing.
  using Run = function_ref<void(OwningOpRef<ModuleOp>)>;
  /// Has `run` execute the initializers that have not run yet: those that the
  /// signature needs or, with no signature, those that decide what the model's
  /// saved variables hold once it is loaded. Throws Error, and may then be
  /// called again.
  virtual void initialize(std::optional<StringRef> signature, Run run) {}
  /// The same for those of any variable, and of the store's mutable tables. One
  /// that fails is left for the signatures that need it.
  virtual void initializeState(Run run) {}

  /// Null if the model is in another format.
  virtual const SavedModel *savedModel() const { return nullptr; }
};

} // namespace statelift
