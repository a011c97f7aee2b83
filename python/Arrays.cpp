#include "Arrays.h"

#include "Support/Error.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace nb = nanobind;

namespace statelift::python {
namespace {

nb::object checked(PyObject *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(object);
}

/// A new reference to numpy's description of `dtype`.
PyArray_Descr *describe(DType dtype) {
  static std::array<nb::handle, kNumDTypes> known;
  nb::handle &entry = known[static_cast<size_t>(dtype)];
  if (!entry) {
    if (dtype == DType::BFloat16)
      nb::module_::import_("ml_dtypes");
    std::string name(dtype == DType::String ? "object" : nameOf(dtype));
    entry = nb::module_::import_("numpy").attr("dtype")(name.c_str()).release();
  }
  return reinterpret_cast<PyArray_Descr *>(entry.inc_ref().ptr());
}

DType dtypeOf(PyArrayObject *array) {
  PyArray_Descr *description = PyArray_DESCR(array);
  char kind = description->kind;
  if (!PyArray_ISUSERDEF(array))
    if (auto dtype =
            findDType(static_cast<Kind>(kind), PyArray_ITEMSIZE(array)))
      return *dtype;
  if (kind == 'S' || kind == 'U')
    return DType::String;
  std::string name =
      nb::str(nb::handle(reinterpret_cast<PyObject *>(description))).c_str();
  if (name == "bfloat16")
    return DType::BFloat16;
  throw Error("numpy makes it an array of " + name +
              ", which holds no plain numbers");
}

} // namespace

void importNumpy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

Tensor toTensor(nb::handle value, nb::object &array) {
  try {
    array = checked(PyArray_CheckFromAny(
        value.ptr(), nullptr, 0, 0, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED,
        nullptr));
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError))
      throw;
    throw Error(nb::str(error.value()).c_str());
  }
  auto *numbers = reinterpret_cast<PyArrayObject *>(array.ptr());
  Shape shape(PyArray_DIMS(numbers),
              PyArray_DIMS(numbers) + PyArray_NDIM(numbers));
  DType dtype = dtypeOf(numbers);
  if (dtype != DType::String)
    return {dtype, std::move(shape), PyArray_DATA(numbers)};

  Tensor strings(dtype, std::move(shape));
  std::string *next = strings.strings().data();
  for (nb::handle item : array.attr("ravel")().attr("tolist")()) {
    auto bytes = nb::cast<nb::bytes>(
        nb::isinstance<nb::str>(item) ? item.attr("encode")() : item);
    (next++)->assign(bytes.c_str(), bytes.size());
  }
  return strings;
}

nb::object toArray(Tensor tensor) {
  bool isText = tensor.dtype() == DType::String;
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, describe(tensor.dtype()),
      static_cast<int>(tensor.shape().size()), tensor.shape().data(), nullptr,
      isText ? nullptr : tensor.data(), isText ? 0 : NPY_ARRAY_CARRAY,
      nullptr));
  if (isText) {
    nb::object flat = array.attr("flat");
    for (int64_t i = 0; i < tensor.size(); ++i)
      flat[nb::int_(i)] =
          nb::bytes(tensor.strings()[i].data(), tensor.strings()[i].size());
    return array;
  }
  nb::capsule owner(new Tensor(std::move(tensor)), [](void *held) noexcept {
    delete static_cast<Tensor *>(held);
  });
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                        owner.release().ptr());
  return array;
}

} // namespace statelift::python
