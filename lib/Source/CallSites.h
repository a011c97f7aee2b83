// Names that tell apart the places from which a model reaches an op. They hold
// for the whole model, and so do not depend on which signatures have been
// imported.
#pragma once

#include "SavedModel/SavedModel.h"

#include <mutex>

namespace statelift {

class CallSites {
public:
  virtual ~CallSites() = default;

  /// Returns a unique name for a random op or a functional one.
  virtual std::string nameOf(Operation *op) const = 0;
  /// Whether the function is run from more than one place.
  virtual bool isShared(func::FuncOp function) const = 0;
  /// Whether TensorFlow copies the function into its callers.
  virtual bool isInlined(func::FuncOp function) const { return true; }
};

/// Names an op `node`, or `function/node` where several functions have a node
/// of that name.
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

  /// Counts on first use, since most models have no random op.
  const Counts &counts() const;
  Counts count() const;

  const SavedModel &model;
  mutable std::once_flag isCounted;
  mutable Counts found;
};

/// TensorFlow makes kernels for each function that Python calls, so a trace
/// shares no stream with a signature or another trace.
class TraceCallSites : public CallSites {
public:
  TraceCallSites(const SavedModel &model, const SavedCallSites &all,
                 StringRef graph);

  std::string nameOf(Operation *op) const override;
  bool isShared(func::FuncOp function) const override {
    return function.getName() == graph ||
           references.lookup(function.getName()) > 1;
  }
  bool isInlined(func::FuncOp function) const override {
    return all.isInlined(function);
  }

private:
  const SavedCallSites &all;
  StringRef graph;
  StringMap<int> references;
};

/// Names an op by its kind and a number, such as `RandomUniform_0`.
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
