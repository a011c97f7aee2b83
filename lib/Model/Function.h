#pragma once

#include "SavedModel/SavedFunctions.h"
#include "statelift/Model.h"

namespace statelift {

/// A saved tf.function, bound to one fork's state. It passes each call on to
/// the signature of a trace.
class BoundFunction : public Signature {
public:
  /// Returns the fork's signature of a trace, given its name.
  using BindTrace = std::function<Signature &(std::string_view)>;

  BoundFunction(SavedFunction saved, BindTrace bindTrace);

  const std::string &name() const override { return saved.path; }
  const std::vector<TensorSpec> &inputs() const override { return allInputs; }
  const std::vector<TensorSpec> &outputs() const override { return allOutputs; }
  size_t indexOf(std::string_view input) const override;
  Tensor accept(size_t index, Tensor value) const override;

  void call(std::span<const Tensor> values, std::span<Tensor> results) override;
  using Signature::call;
  PureFunction toStableHLO(const NamedShapes &shapes,
                           const NamedTensors &constants) override {
    return onlyTrace().toStableHLO(shapes, constants);
  }
  PureFunction toJax(const NamedShapes &shapes, const NamedTensors &constants,
                     const JaxDTypes &dtypes) override {
    return onlyTrace().toJax(shapes, constants, dtypes);
  }

  bool isFunction() const override { return true; }
  std::string nameOfArgument(size_t position) const override;
  Signature &chooseTrace(NamedTensors &values,
                         const std::set<std::string> &literals) override;
  Signature &onlyTrace() override { return bindTrace(saved.onlyTrace().name); }

private:
  SavedFunction saved;
  BindTrace bindTrace;
  std::vector<TensorSpec> allInputs, allOutputs;
};

} // namespace statelift
