#include "Model/Function.h"

#include "Model/TraceChoice.h"
#include "Text/Choices.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

/// Specs by name. Each admits the shapes of all that were added under its name.
class SpecUnion {
public:
  void add(const TensorSpec &spec) {
    auto [entry, isNew] = indexOf.try_emplace(spec.name, specs.size());
    if (isNew)
      return specs.push_back(spec);
    TensorSpec &known = specs[entry->second];
    // The command reads any text for an input of strings as one string.
    if (known.dtype == DType::String)
      known.dtype = spec.dtype;
    if (!known.shape || !spec.shape ||
        known.shape->size() != spec.shape->size())
      return known.shape.reset();
    for (auto [size, other] : llvm::zip(*known.shape, *spec.shape))
      size = size == other ? size : kOpenSize;
  }

  std::vector<TensorSpec> specs;

private:
  StringMap<size_t> indexOf;
};

} // namespace

BoundFunction::BoundFunction(SavedFunction saved, BindTrace bindTrace)
    : saved(std::move(saved)), bindTrace(std::move(bindTrace)) {
  SpecUnion inputs;
  SpecUnion outputs;
  for (const SavedTrace &trace : this->saved.traces) {
    for (const TensorSpec &input : trace.inputs.tensors)
      inputs.add(input);
    for (const auto &[name, value] : trace.inputs.values)
      if (value)
        inputs.add({name, value.dtype(), value.shape()});
    for (const TensorSpec &output : trace.outputs)
      outputs.add(output);
  }
  allInputs = std::move(inputs.specs);
  allOutputs = std::move(outputs.specs);
}

size_t BoundFunction::indexOf(std::string_view input) const {
  std::vector<std::string> names;
  for (const TensorSpec &spec : allInputs)
    names.push_back(spec.name);
  auto found = llvm::find(names, input);
  for (const SavedTrace &trace : saved.traces)
    if (auto alias = trace.inputs.aliases.find(input);
        found == names.end() && alias != trace.inputs.aliases.end())
      found = llvm::find(names, alias->second);
  if (found == names.end())
    fail("the function '", name(), "' has no input '", input, "'; ",
         offerChoices(input, names, "inputs"));
  return found - names.begin();
}

Tensor BoundFunction::accept(size_t index, Tensor value) const {
  Signature &trace = bindTrace(saved.onlyTrace().name);
  return trace.accept(trace.indexOf(allInputs[index].name), std::move(value));
}

void BoundFunction::call(std::span<const Tensor> values,
                         std::span<Tensor> results) {
  require(values.size() == allInputs.size(), "the function '", name(),
          "' takes ", allInputs.size(), " inputs, not ", values.size());
  require(results.size() == allOutputs.size(), "the function '", name(),
          "' gives ", allOutputs.size(), " outputs, not ", results.size());
  NamedTensors given;
  for (auto [input, value] : llvm::zip(allInputs, values))
    if (value)
      given[input.name] = value;
  NamedTensors made = call(given);
  for (auto [output, result] : llvm::zip(allOutputs, results))
    result = std::move(made[output.name]);
}

std::string BoundFunction::nameOfArgument(size_t position) const {
  std::string argument = saved.nameOfArgument(position);
  require(!argument.empty(), "the function '", name(),
          "' has too many positional arguments; its parameters are ",
          quotedList(saved.parameters));
  return argument;
}

Signature &BoundFunction::chooseTrace(NamedTensors &values,
                                      const std::set<std::string> &literals) {
  return bindTrace(statelift::chooseTrace(saved, values, literals).name);
}

} // namespace statelift
