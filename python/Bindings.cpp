// statelift._native: converts, calls the library, and converts back.

#include "Arrays.h"
#include "Calling.h"
#include "Errors.h"
#include "Text.h"
#include "statelift/Model.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace statelift::python {
namespace {

using Strings = std::vector<std::string>;
using NamedObjects = std::map<std::string, nb::object>;

const nb::call_guard<nb::gil_scoped_release> kWithoutGil;

template <typename Work>
auto withoutGil(Work work) {
  nb::gil_scoped_release released;
  return work();
}

/// Copies `value` into a tensor. An error message starts with `role` and
/// `name`.
Tensor copyOf(nb::handle value, const std::string &role,
              const std::string &name) {
  try {
    Tensor tensor;
    nb::object array = readArray(value, tensor);
    return tensor.clone();
  } catch (const Error &error) {
    throw Error("the " + role + " '" + name + "': " + error.what(),
                error.kind());
  }
}

NamedTensors copyOf(const NamedObjects &inputs) {
  NamedTensors tensors;
  for (const auto &[name, value] : inputs)
    tensors[name] = copyOf(value, "input", name);
  return tensors;
}

void defineTensorSpec(nb::module_ &module) {
  auto dtypeOf = [](const TensorSpec &spec) -> nb::object {
    return toArray(Tensor(spec.dtype, {0})).attr("dtype");
  };
  auto shapeOf = [](const TensorSpec &spec) -> nb::object {
    if (!spec.shape)
      return nb::none();
    nb::list sizes;
    for (int64_t size : *spec.shape)
      sizes.append(size == kOpenSize ? std::nullopt : std::optional(size));
    return nb::tuple(sizes);
  };
  nb::class_<TensorSpec>(module, "TensorSpec",
                         "What a signature says of an input or an output.")
      .def_ro("name", &TensorSpec::name, "Its keyword, or its output's key.")
      .def_prop_ro("dtype", dtypeOf, "A numpy dtype: object, for strings.")
      .def_prop_ro("shape", shapeOf,
                   "A tuple with None for each size that the model leaves "
                   "open, or None if even the rank is open.")
      .def("__repr__", [](const TensorSpec &spec) { return toString(spec); });
}

nb::dict byName(const std::vector<TensorSpec> &specs) {
  nb::dict named;
  for (const TensorSpec &spec : specs)
    named[toStr(spec.name)] = nb::cast(spec, nb::rv_policy::copy);
  return named;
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

/// Returns an input converted and checked as a call would. None stands for an
/// input that was left out.
nb::object accept(const Signature &signature, const std::string &name,
                  nb::handle value) {
  size_t index = signature.indexOf(name);
  if (value.is_none())
    return toArray(signature.accept(index, {}).clone());
  return toArray(signature.accept(index, copyOf(value, "input", name)));
}

/// Returns the pure function, or the name of an input whose shape or value the
/// lowering needs first.
std::variant<PureFunction, std::string>
toJax(Signature &signature, const NamedShapes &shapes,
      const NamedObjects &constants, const NamedObjects &dtypes, bool hasX64,
      bool isForDerivatives) {
  NamedTensors values = copyOf(constants);
  JaxDTypes held{.hasX64 = hasX64, .isForDerivatives = isForDerivatives};
  for (const auto &[name, dtype] : dtypes)
    held.inputs[name] = toDType(dtype);
  try {
    return withoutGil([&] { return signature.toJax(shapes, values, held); });
  } catch (const InputNeeded &needed) {
    return needed.input;
  }
}

/// Returns the signature of `model` that `find` gives.
nb::object wrap(nb::handle model, const std::function<Signature *()> &find) {
  nb::object signature =
      nb::cast(withoutGil(find), nb::rv_policy::reference_internal, model);
  signature.attr("_model") = model;
  return signature;
}

void defineSignature(nb::module_ &module) {
  nb::class_<PureFunction>(module, "PureFunction")
      .def_ro("text", &PureFunction::text)
      .def_ro("variables", &PureFunction::variables)
      .def_ro("inputs", &PureFunction::inputs)
      .def_ro("updates", &PureFunction::updates)
      .def_ro("outputs", &PureFunction::outputs)
      .def_ro("errors", &PureFunction::errors)
      .def_ro("open_sizes", &PureFunction::openSizes);

  nb::class_<Signature>(module, "Signature", "One of a model's entry points.",
                        nb::dynamic_attr())
      .def(
          "__call__", call,
          "Runs it on inputs given by name, updates the model's variables, and "
          "returns a dict of numpy arrays. A saved function also takes "
          "positional and nested arguments.")
      .def("__repr__", represent)
      .def_prop_ro("name", &Signature::name, "Its key in model.signatures.")
      .def_prop_ro(
          "inputs", [](const Signature &self) { return byName(self.inputs()); },
          "A dict with the TensorSpec of each input.")
      .def_prop_ro(
          "outputs",
          [](const Signature &self) { return byName(self.outputs()); },
          "A dict with the TensorSpec of each output.")
      .def(
          "to_jax",
          [](nb::handle self, nb::handle checks, nb::handle customGradients) {
            auto &signature = nb::cast<Signature &>(self);
            nb::object trace = wrap(self.attr("_model"),
                                    [&] { return &signature.onlyTrace(); });
            return nb::module_::import_("statelift._jax")
                .attr("to_jax")(trace, checks, customGradients);
          },
          nb::kw_only(), nb::arg("checks") = "raise",
          nb::arg("custom_gradients") = "refuse",
          "Returns it as a pure function for JAX: (state, **inputs) -> (state, "
          "outputs).\n\n"
          "The state is a dict such as dict(model.variables). The function "
          "works under jax.jit, jax.grad and jax.vmap, in lax.scan and on a "
          "mesh, and never changes the model. A failed check raises or, with "
          "checks='return', sets the output _error. With "
          "custom_gradients='ignore', a function that has a gradient of its "
          "own is differentiated by its ops. Raises Error if the signature has "
          "host ops.")
      .def("_accept", accept, nb::arg(), nb::arg().none())
      .def("_lower_for_jax", toJax);
  reinterpret_cast<PyTypeObject *>(nb::type<Signature>().ptr())->tp_call =
      callFromSlot;
}

void compile(const Model &model, const std::filesystem::path &folder,
             const Strings &signatures, const NamedShapes &shapes,
             const NamedObjects &constants) {
  BundleOptions options{signatures, shapes, copyOf(constants)};
  withoutGil([&] { model.writeBundle(folder, options); });
}

void compileNative(const Model &model, const std::filesystem::path &folder,
                   const Strings &signatures, const NamedShapes &shapes,
                   const NamedObjects &constants, const std::string &name,
                   const std::string &target, const std::string &cpu) {
  LibraryOptions options{
      {signatures, shapes, copyOf(constants)}, name, target, cpu};
  withoutGil([&] { model.writeLibrary(folder, options); });
}

void defineModel(nb::module_ &module) {
  using Names = std::map<std::string, std::string>;
  nb::class_<Model>(module, "Model")
      .def(
          "__init__",
          [](Model *self, const std::filesystem::path &path,
             const Strings &tags, const Names &feeds, const Names &fetches,
             int threads, bool allowsBFloat16) {
            new (self)
                Model(path, {.tags = tags,
                             .feeds = feeds,
                             .fetches = fetches,
                             .threads = threads,
                             .precision = allowsBFloat16 ? Precision::BFloat16
                                                         : Precision::Float32,
                             .shouldStop = wasInterrupted});
          },
          kWithoutGil)
      .def("fork", &Model::fork, kWithoutGil)
      .def("signature_names", &Model::signatureNames)
      .def("signature",
           [](Model &model, const std::string &name) {
             return wrap(nb::find(model),
                         [&] { return &model.signature(name); });
           })
      .def("function_names", &Model::functionNames)
      .def("has_function",
           [](const Model &model, const std::string &path) {
             return model.hasFunction(path);
           })
      .def("function",
           [](Model &model, const std::string &path) {
             return wrap(nb::find(model),
                         [&] { return &model.function(path); });
           })
      .def("variable_keys", &Model::variableKeys, kWithoutGil)
      .def(
          "has_variable",
          [](const Model &model, const std::string &key) {
            return model.hasVariable(key);
          },
          kWithoutGil)
      .def("variable",
           [](const Model &model, const std::string &key) {
             return toArray(withoutGil([&] { return model.variable(key); }));
           })
      .def(
          "set_variable",
          [](Model &model, const std::string &key, nb::handle value) {
            Tensor tensor = copyOf(value, "value for", key);
            withoutGil([&] { model.setVariable(key, tensor); });
          },
          nb::arg(), nb::arg().none())
      .def("reset", &Model::reset, kWithoutGil)
      .def("save_state", &Model::saveState, kWithoutGil)
      .def("load_state", &Model::loadState, kWithoutGil)
      .def("save", &Model::save, kWithoutGil)
      .def("compile", compile)
      .def("compile_native", compileNative);
}

} // namespace
} // namespace statelift::python

NB_MODULE(_native, module) {
  using namespace statelift::python;
  module.attr("__version__") = STATELIFT_VERSION;
  module.attr("OPEN_SIZE") = statelift::kOpenSize;
  importNumpy();
  defineErrors(module);
  defineTensorSpec(module);
  defineSignature(module);
  defineModel(module);
}
