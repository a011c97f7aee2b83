#include "Model/Signature.h"

#include "Export/Signature.h"

namespace statelift {
namespace {

bool isReady(const Tensor &value, const TensorSpec &input) {
  return value && value.dtype() == input.dtype && input.admits(value.shape());
}

} // namespace

std::vector<Tensor> Signature::call(const std::vector<Tensor> &values) {
  std::vector<Tensor> results(outputs().size());
  call(values, results);
  return results;
}

NamedTensors Signature::call(const NamedTensors &values) {
  if (isFunction()) {
    NamedTensors chosen = values;
    Signature &trace = chooseTrace(chosen, {});
    return trace.call(chosen);
  }
  std::vector<Tensor> ordered(inputs().size());
  for (const auto &[input, tensor] : values)
    ordered[indexOf(input)] = tensor;
  NamedTensors results;
  for (auto [output, tensor] : llvm::zip(outputs(), call(ordered)))
    results[output.name] = std::move(tensor);
  return results;
}

void BoundSignature::call(std::span<const Tensor> values,
                          std::span<Tensor> results) {
  const SignatureSpec &spec = shared.spec;
  require(values.size() == spec.inputs.size(), "the signature '", shared.name,
          "' takes ", spec.inputs.size(), " inputs, not ", values.size());
  require(results.size() == spec.outputs.size(), "the signature '", shared.name,
          "' gives ", spec.outputs.size(), " outputs, not ", results.size());
  std::vector<Tensor> accepted;
  if (!llvm::equal(values, spec.inputs, isReady)) {
    for (auto [index, value] : llvm::enumerate(values))
      accepted.push_back(accept(index, value));
    values = accepted;
  }
  Module::Use use(module);
  shared.initialized(use.cancellation)
      .call(state, values, results, use.cancellation);
}

std::string BoundSignature::nameOfArgument(size_t /*position*/) const {
  fail("the signature '", shared.name, "' takes its inputs by name");
}

PureFunction BoundSignature::toStableHLO(const NamedShapes &shapes,
                                         const NamedTensors &constants) {
  return exportFor(shapes, constants, nullptr);
}

PureFunction BoundSignature::toJax(const NamedShapes &shapes,
                                   const NamedTensors &constants,
                                   const JaxDTypes &dtypes) {
  return exportFor(shapes, constants, &dtypes);
}

PureFunction BoundSignature::exportFor(const NamedShapes &shapes,
                                       const NamedTensors &constants,
                                       const JaxDTypes *jax) {
  for (const std::string &input : llvm::concat<const std::string>(
           llvm::make_first_range(shapes), llvm::make_first_range(constants)))
    indexOf(input);
  Module::Use use(module);
  prepareForExport(shared, module.schema.variables, use.cancellation);
  if (jax && jax->isForDerivatives)
    return exportDifferentiable(shared, module.schema.variables,
                                *state.snapshot(use.cancellation), shapes,
                                constants, *jax);
  return exportSignature(shared, *state.snapshot(use.cancellation), shapes,
                         constants, jax);
}

} // namespace statelift
