#pragma once

#include "Runtime/Variables.h"
#include "SavedModel/SavedModel.h"

namespace statelift {

/// A model as it is on disk, in whichever format.
class Source {
public:
  /// Adds the model's variables to `variables`. Throws Error.
  static std::unique_ptr<Source> open(const std::filesystem::path &path,
                                      const LoadOptions &options,
                                      MLIRContext &context,
                                      Variables &variables);
  virtual ~Source() = default;

  virtual std::vector<std::string> signatureNames() const = 0;
  virtual SignatureSpec signature(StringRef name) const = 0;
  /// A verified module whose only public function is the signature. Each of its
  /// named variables is among `variables`, under that name.
  virtual OwningOpRef<ModuleOp> import(StringRef name,
                                       Variables &variables) const = 0;
};

} // namespace statelift
