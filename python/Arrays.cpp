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
  if (kind == 'S' || kind == 'U' || kind == 'T' || kind == 'O')
    return DType::String;
  std::string name =
      nb::str(nb::handle(reinterpret_cast<PyObject *>(description))).c_str();
  if (name == "bfloat16")
    return DType::BFloat16;
  throw Error("numpy makes it an array of " + name +
              ", which holds no plain numbers or strings");
}

PyArrayObject *asArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject *>(array.ptr());
}

/// Takes over `description`. Without one, numpy chooses the dtype.
nb::object makeArray(nb::handle value, PyArray_Descr *description) {
  return checked(PyArray_CheckFromAny(
      value.ptr(), description, 0, 0,
      NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
}

/// Whether this is a string, or nested lists whose first item is one.
bool startsWithString(nb::handle value) {
  auto item = nb::borrow(value);
  for (int depth = 0; depth < NPY_MAXDIMS; ++depth) {
    if ((!PyList_Check(item.ptr()) && !PyTuple_Check(item.ptr())) ||
        nb::len(item) == 0)
      break;
    item = item[0];
  }
  return PyBytes_Check(item.ptr()) || PyUnicode_Check(item.ptr());
}

std::string toBytes(nb::handle item) {
  if (!PyBytes_Check(item.ptr()) && !PyUnicode_Check(item.ptr()))
    throw Error(std::string("it holds a ") + nb::inst_name(item).c_str() +
                " as an object, where only str and bytes may be; pass numbers "
                "or strings, in lists of equal lengths");
  auto bytes = nb::borrow<nb::bytes>(
      PyBytes_Check(item.ptr()) ? nb::borrow(item)
                                : checked(PyUnicode_AsUTF8String(item.ptr())));
  return {bytes.c_str(), bytes.size()};
}

Tensor convert(nb::handle value, nb::object &array) {
  // Left to itself, numpy would drop the NULs at the end of a string, and
  // spell out the numbers in a list that has strings too.
  array = makeArray(value, startsWithString(value) ? describe(DType::String)
                                                   : nullptr);
  if (PyArray_ISSTRING(asArray(array)) && !PyArray_Check(value.ptr()))
    array = makeArray(value, describe(DType::String));

  PyArrayObject *elements = asArray(array);
  Shape shape(PyArray_DIMS(elements),
              PyArray_DIMS(elements) + PyArray_NDIM(elements));
  DType dtype = dtypeOf(elements);
  if (dtype != DType::String)
    return {dtype, std::move(shape), PyArray_DATA(elements)};

  Tensor strings(dtype, std::move(shape));
  const char *next = PyArray_BYTES(elements);
  for (std::string &string : strings.strings()) {
    string = toBytes(checked(PyArray_GETITEM(elements, next)));
    next += PyArray_ITEMSIZE(elements);
  }
  return strings;
}

} // namespace

void importNumpy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

Tensor toTensor(nb::handle value, nb::object &array) {
  try {
    return convert(value, array);
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError))
      throw;
    throw Error(nb::str(error.value()).c_str());
  }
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
  PyArray_SetBaseObject(asArray(array), owner.release().ptr());
  return array;
}

} // namespace statelift::python
