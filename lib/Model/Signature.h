#pragma once

#include "Driver/Module.h"
#include "statelift/Model.h"

namespace statelift {

/// One of the module's signatures, bound to one fork's state.
class BoundSignature : public Signature {
public:
  BoundSignature(Module &module, ModuleSignature &shared, State &state)
      : module(module), shared(shared), state(state) {}

  const std::string &name() const override { return shared.name; }
  const std::vector<TensorSpec> &inputs() const override {
    return shared.spec.inputs;
  }
  const std::vector<TensorSpec> &outputs() const override {
    return shared.spec.outputs;
  }
  size_t indexOf(std::string_view input) const override {
    return shared.indexOf(input);
  }
  Tensor accept(size_t index, Tensor value) const override {
    return shared.accept(index, std::move(value));
  }

  void call(std::span<const Tensor> values, std::span<Tensor> results) override;
  using Signature::call;
  PureFunction toStableHLO(const NamedShapes &shapes,
                           const NamedTensors &constants) override;
  PureFunction toJax(const NamedShapes &shapes, const NamedTensors &constants,
                     const JaxDTypes &dtypes) override;
  std::string nameOfArgument(size_t position) const override;

private:
  PureFunction exportFor(const NamedShapes &shapes,
                         const NamedTensors &constants, const JaxDTypes *jax);

  Module &module;
  ModuleSignature &shared;
  State &state;
};

} // namespace statelift
