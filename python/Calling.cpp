#include "Calling.h"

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

} // namespace

nb::dict call(Signature &signature, const nb::args &positional,
              const nb::kwargs &inputs) {
  if (!positional.empty())
    throw Error("the signature '" + signature.name() +
                "' takes its inputs by name");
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
  nb::dict outputs;
  for (size_t i = 0; i < buffers->outputs.size(); ++i)
    outputs[toStr(signature.outputs()[i].name)] =
        toArray(std::move(buffers->outputs[i]));
  return outputs;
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
