#pragma once

#include "Runtime/Store.h"
#include "SavedModel/SavedModel.h"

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
  /// named variables is in `store`, under that name.
  virtual OwningOpRef<ModuleOp> import(StringRef name, Store &store) const = 0;

  /// Makes a module whose only public function takes and gives nothing.
  using Importer = std::function<OwningOpRef<ModuleOp>()>;
  /// Has `run` execute the initializers that have not run yet: those that the
  /// signature needs or, with no signature, those that decide what the model's
  /// variables hold once it is loaded. Throws Error, and may then be called
  /// again.
  virtual void initialize(std::optional<StringRef> signature,
                          function_ref<void(Importer)> run) {}
};

} // namespace statelift
