// statelift._native: converts, calls the library, and converts back.

#include "Arrays.h"
#include "Model/Model.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace statelift::python {
namespace {

nb::dict call(Signature &signature, const nb::args &positional,
              const nb::kwargs &inputs) {
  if (!positional.empty())
    throw Error("the signature '" + signature.name() +
                "' takes its inputs by name");
  std::vector<Tensor> tensors(signature.inputs().size());
  std::vector<nb::object> arrays(tensors.size());
  for (auto [key, value] : inputs) {
    auto name = nb::cast<std::string_view>(key);
    size_t index = signature.indexOf(name);
    try {
      tensors[index] = toTensor(value, arrays[index]);
    } catch (const Error &error) {
      throw Error("the input '" + std::string(name) + "': " + error.what());
    }
  }
  {
    nb::gil_scoped_release unlocked;
    tensors = signature.call(std::move(tensors));
  }
  nb::dict outputs;
  for (size_t i = 0; i < tensors.size(); ++i)
    outputs[signature.outputs()[i].name.c_str()] =
        toArray(std::move(tensors[i]));
  return outputs;
}

std::string represent(const Signature &signature) {
  auto list = [](const std::vector<TensorSpec> &specs) {
    std::string joined;
    for (const TensorSpec &spec : specs)
      joined +=
          (joined.empty() ? "" : ", ") + spec.name + ": " + toString(spec);
    return "(" + joined + ")";
  };
  return "<Signature " + signature.name() + list(signature.inputs()) + " -> " +
         list(signature.outputs()) + ">";
}

/// A message may quote a damaged model's bytes, which need not be UTF-8.
void translateError(const std::exception_ptr &thrown, void *type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    std::string message = error.what();
    nb::object decoded = nb::steal(PyUnicode_DecodeUTF8(
        message.data(), std::ssize(message), "backslashreplace"));
    PyErr_SetObject(static_cast<PyObject *>(type), decoded.ptr());
  }
}

void define(nb::module_ &module) {
  importNumpy();
  nb::handle error = PyErr_NewExceptionWithDoc(
      "statelift.Error", "A problem with a model or its inputs.", nullptr,
      nullptr);
  module.attr("Error") = error;
  nb::register_exception_translator(translateError, error.ptr());

  nb::class_<Signature>(module, "Signature", "One of a model's entry points.")
      .def(
          "__call__", call,
          "Runs it on inputs given by name, updates the model's variables, and "
          "returns a dict of numpy arrays.")
      .def("__repr__", represent);

  using Names = std::map<std::string, std::string>;
  auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<Model>(module, "Model")
      .def(
          "__init__",
          [](Model *self, const std::filesystem::path &path,
             const std::vector<std::string> &tags, const Names &feeds,
             const Names &fetches, int threads) {
            new (self) Model(path, {tags, feeds, fetches, threads});
          },
          unlocked)
      .def("signature_names", &Model::signatureNames)
      .def("signature", &Model::signature, nb::rv_policy::reference_internal,
           unlocked)
      .def("variable_keys", &Model::variableKeys, unlocked)
      .def("has_variable", &Model::hasVariable, unlocked)
      .def("variable", [](const Model &model, std::string_view key) {
        Tensor value;
        {
          nb::gil_scoped_release unlocked;
          value = model.variable(key);
        }
        return toArray(std::move(value));
      });
}

} // namespace
} // namespace statelift::python

NB_MODULE(_native, module) { statelift::python::define(module); }
