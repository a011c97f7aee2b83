#include "Model/Implementation.h"
#include "Text/Choices.h"

namespace statelift {
namespace {

bool isReady(const Tensor &value, const TensorSpec &input) {
  return value && value.dtype() == input.dtype && input.admits(value.shape());
}

} // namespace

size_t Signature::indexOf(std::string_view input) const {
  auto found = std::ranges::find(inputs(), input, &TensorSpec::name);
  if (found != inputs().end())
    return found - inputs().begin();
  auto names = llvm::map_range(inputs(), std::mem_fn(&TensorSpec::name));
  fail("the signature '", name(), "' has no input '", input, "'; ",
       offerChoices(input, {names.begin(), names.end()}, "inputs"));
}

std::vector<Tensor> Signature::call(const std::vector<Tensor> &values) {
  std::vector<Tensor> results(outputs().size());
  call(values, results);
  return results;
}

NamedTensors Signature::call(const NamedTensors &values) {
  std::vector<Tensor> ordered(inputs().size());
  for (const auto &[input, tensor] : values)
    ordered[indexOf(input)] = tensor;
  NamedTensors results;
  for (auto [output, tensor] : llvm::zip(outputs(), call(ordered)))
    results[output.name] = tensor;
  return results;
}

LoadedSignature::LoadedSignature(Model::State &model, std::string name)
    : model(model), ownName(std::move(name)),
      spec(model.source->signature(ownName)) {}

Tensor LoadedSignature::accept(size_t index, Tensor value) const {
  const TensorSpec &input = spec.inputs[index];
  if (!value) {
    auto given = spec.defaults.find(input.name);
    if (given == spec.defaults.end())
      fail("the signature '", ownName, "' needs the input '", input.name,
           "', a ", toString(input), "; its inputs are ",
           quotedList(
               llvm::map_range(inputs(), std::mem_fn(&TensorSpec::name))));
    value = given->second;
  }
  if (isReady(value, input))
    return value;
  return input.fit(value,
                   text("the input '", input.name, "' of '", ownName, "'"));
}

CompiledSignature &LoadedSignature::routine() {
  if (!imported)
    imported.emplace(model.source->import(ownName), model.environment);
  return *imported;
}

void LoadedSignature::call(std::span<const Tensor> values,
                           std::span<Tensor> results) {
  require(values.size() == spec.inputs.size(), "the signature '", ownName,
          "' takes ", spec.inputs.size(), " inputs, not ", values.size());
  require(results.size() == spec.outputs.size(), "the signature '", ownName,
          "' gives ", spec.outputs.size(), " outputs, not ", results.size());
  std::vector<Tensor> accepted;
  if (!llvm::equal(values, spec.inputs, isReady)) {
    for (auto [index, value] : llvm::enumerate(values))
      accepted.push_back(accept(index, value));
    values = accepted;
  }
  std::scoped_lock lock(model.mutex);
  CompiledSignature &callee = routine();
  if (!isInitialized)
    model.initialize(ownName);
  isInitialized = true;
  callee.call(values, results);
}

} // namespace statelift
