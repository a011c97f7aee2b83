// What tells apart the places from which a model reaches an op. It holds for
// the whole model, and so does not depend on which signatures have been
// imported.
#pragma once

#include "SavedModel/SavedModel.h"

namespace statelift {

class CallSites {
public:
  virtual ~CallSites() = default;

  /// A name for a random op or a functional one, which no other has.
  virtual std::string nameOf(Operation *op) const = 0;
  /// Whether the function is run from more than one place.
  virtual bool isShared(func::FuncOp function) const = 0;
  /// Whether TensorFlow copies the function into its callers.
  virtual bool isInlined(func::FuncOp function) const { return true; }
};

/// An op is `node`, or `function/node` where several have a node of that name.
class SavedCallSites : public CallSites {
public:
  explicit SavedCallSites(const SavedModel &model) : model(model) {}

  std::string nameOf(Operation *op) const override;
  bool isShared(func::FuncOp function) const override;
  bool isInlined(func::FuncOp function) const override;

private:
  struct Counts {
    StringMap<int> nodes, references;
  };

  /// Found when first needed, since most models have no random op.
  const Counts &counts() const;

  const SavedModel &model;
  mutable std::optional<Counts> found;
};

/// An op is its kind and a number, such as `RandomUniform_0`.
class MlirCallSites : public CallSites {
public:
  explicit MlirCallSites(ModuleOp module);

  std::string nameOf(Operation *op) const override { return names.at(op); }
  bool isShared(func::FuncOp function) const override {
    return references.lookup(function.getName()) + function.isPublic() > 1;
  }

private:
  DenseMap<Operation *, std::string> names;
  StringMap<int> references;
};

} // namespace statelift
