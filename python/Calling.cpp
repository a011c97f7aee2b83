#include "Calling.h"

#include "Arguments.h"
#include "Arrays.h"
#include "Base/Recycled.h"
#include "Errors.h"
#include "Text.h"

namespace nb = nanobind;

namespace statelift::python {
namespace {

struct Buffers {
  /// The input tensors are kept, so that the next call reuses their shapes'
  /// memory.
  void clear() {
    for (Tensor &input : inputs)
      input.referTo(input.dtype(), {}, nullptr);
    arrays.clear();
    outputs.clear();
  }

  std::vector<Tensor> inputs, outputs;
  /// The arrays whose memory the inputs refer to.
  std::vector<nb::object> arrays;
};

nb::dict byName(const Signature &signature, std::span<Tensor> results) {
  nb::dict outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs[toStr(signature.outputs()[i].name)] =
        toArray(std::move(results[i]));
  return outputs;
}

nb::dict callFunction(Signature &function, const nb::args &positional,
                      const nb::kwargs &keywords) {
  Arguments arguments(function, positional, keywords);
  Signature *trace = nullptr;
  std::vector<Tensor> results;
  {
    nb::gil_scoped_release unlocked;
    trace = &function.chooseTrace(arguments.values, arguments.literals);
    std::vector<Tensor> inputs;
    for (const TensorSpec &input : trace->inputs())
      inputs.push_back(arguments.values[input.name]);
    results = trace->call(inputs);
  }
  return byName(*trace, results);
}

} // namespace

nb::dict call(Signature &signature, const nb::args &positional,
              const nb::kwargs &inputs) {
  if (signature.isFunction() || !positional.empty())
    return callFunction(signature, positional, inputs);
  Recycled<Buffers> buffers;
  size_t numInputs = signature.inputs().size();
  buffers->inputs.resize(std::max(numInputs, buffers->inputs.size()));
  buffers->outputs.resize(signature.outputs().size());
  for (auto [key, value] : inputs) {
    nb::object owner;
    std::string_view name = bytesOf(key, owner);
    Tensor &input = buffers->inputs[signature.indexOf(name)];
    try {
      buffers->arrays.push_back(readArray(value, input));
    } catch (const Error &error) {
      throw Error("the input '" + std::string(name) + "': " + error.what(),
                  error.kind());
    }
  }
  {
    nb::gil_scoped_release unlocked;
    signature.call(std::span(buffers->inputs).first(numInputs),
                   buffers->outputs);
  }
  return byName(signature, buffers->outputs);
}

PyObject *callFromSlot(PyObject *self, PyObject *positional,
                       PyObject *inputs) noexcept {
  try {
    return call(*nb::inst_ptr<Signature>(self),
                nb::borrow<nb::args>(positional),
                inputs ? nb::borrow<nb::kwargs>(inputs)
                       : nb::borrow<nb::kwargs>(nb::dict()))
        .release()
        .ptr();
  } catch (...) {
    setPythonError(std::current_exception());
    return nullptr;
  }
}

} // namespace statelift::python
