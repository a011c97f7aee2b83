#include "Model/State.h"

namespace statelift {

size_t Signature::indexOf(std::string_view input) const {
  auto found = std::ranges::find(inputs(), input, &TensorSpec::name);
  if (found == inputs().end())
    fail("the signature '", name(), "' has no input '", input, "'; it has ",
         quotedList(llvm::map_range(inputs(), std::mem_fn(&TensorSpec::name))));
  return found - inputs().begin();
}

NamedTensors Signature::call(const NamedTensors &values) {
  std::vector<Tensor> ordered(inputs().size());
  for (const auto &[input, tensor] : values)
    ordered[indexOf(input)] = tensor;
  NamedTensors results;
  for (auto [output, tensor] : llvm::zip(outputs(), call(std::move(ordered))))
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
  try {
    require(input.admits(value.shape()), "it has the shape ", value.shape());
    return value.dtype() == input.dtype ? std::move(value)
                                        : convertFaithfully(value, input.dtype);
  } catch (const Error &error) {
    fail("the input '", input.name, "' of '", ownName, "' must be ",
         toString(input), ", but ", error.what());
  }
}

Routine &LoadedSignature::routine() {
  if (!imported)
    imported.emplace(
        [this] {
          return model.source->import(ownName, model.environment.store);
        },
        model.environment);
  return *imported;
}

std::vector<Tensor> LoadedSignature::call(std::vector<Tensor> values) {
  require(values.size() == spec.inputs.size(), "the signature '", ownName,
          "' takes ", spec.inputs.size(), " inputs, not ", values.size());
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = accept(index, std::move(values[index]));
  std::scoped_lock lock(model.mutex);
  Routine &callee = routine();
  if (!isInitialized)
    model.initialize(ownName);
  isInitialized = true;
  return callee.call(values);
}

} // namespace statelift
