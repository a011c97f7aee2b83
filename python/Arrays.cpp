#include "Arrays.h"

#include "statelift/Error.h"

#include <algorithm>
#include <array>
#include <map>
#include <nanobind/ndarray.h>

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

DType dtypeOf(PyArray_Descr *description) {
  char kind = description->kind;
  if (!PyDataType_ISUSERDEF(description))
    if (auto dtype =
            findDType(static_cast<Kind>(kind), PyDataType_ELSIZE(description)))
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

/// Keeps `owner` alive for as long as the array that refers to its memory.
template <typename Owner>
void keepAlive(Owner owner, nb::handle array) {
  nb::capsule base(new Owner(std::move(owner)), [](void *held) noexcept {
    delete static_cast<Owner *>(held);
  });
  PyArray_SetBaseObject(asArray(array), base.release().ptr());
}

/// Steals the reference to `description`. If it is null, numpy chooses the
/// dtype.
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

/// `string` must be empty.
void readString(nb::handle item, std::string &string) {
  if (PyBytes_Check(item.ptr())) {
    string.append(PyBytes_AS_STRING(item.ptr()), PyBytes_GET_SIZE(item.ptr()));
    return;
  }
  if (!PyUnicode_Check(item.ptr()))
    throw Error(std::string("it holds a ") + nb::inst_name(item).c_str() +
                " as an object, where only str and bytes may be; pass numbers "
                "or strings, in lists of equal lengths");
  // Asked for its UTF-8 in place, any other text would keep a copy of that.
  if (PyUnicode_IS_COMPACT_ASCII(item.ptr()))
    string.append(static_cast<const char *>(PyUnicode_DATA(item.ptr())),
                  PyUnicode_GET_LENGTH(item.ptr()));
  else
    readString(checked(PyUnicode_AsUTF8String(item.ptr())), string);
}

std::optional<DType> dtypeOf(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  static const std::map<Code, Kind> kinds{{Code::Bool, Kind::Bool},
                                          {Code::Int, Kind::Signed},
                                          {Code::UInt, Kind::Unsigned},
                                          {Code::Float, Kind::Float},
                                          {Code::Complex, Kind::Complex}};
  auto code = static_cast<Code>(dtype.code);
  if (dtype.lanes != 1 || dtype.bits % 8 != 0)
    return std::nullopt;
  if (code == Code::Bfloat && dtype.bits == 16)
    return DType::BFloat16;
  return kinds.contains(code) ? findDType(kinds.at(code), dtype.bits / 8)
                              : std::nullopt;
}

/// TensorFlow ends the process if it is asked to share one of these by DLPack.
bool isOpaqueTensor(nb::handle value) {
  nb::object dtype = nb::getattr(value, "dtype", nb::none());
  nb::object name = nb::getattr(dtype, "name", nb::none());
  return std::ranges::any_of(
      std::array{"string", "resource", "variant"},
      [&](const char *opaque) { return name.equal(nb::str(opaque)); });
}

bool offersDlpack(nb::handle value) {
  return !PyArray_Check(value.ptr()) && !PyArray_IsPythonScalar(value.ptr()) &&
         !PyList_Check(value.ptr()) &&
         (PyCapsule_CheckExact(value.ptr()) ||
          (nb::hasattr(value, "__dlpack__") && !isOpaqueTensor(value)));
}

/// Wraps another library's array as a numpy array. numpy's own from_dlpack does
/// not support bfloat16.
nb::object fromDlpack(nb::handle value) {
  using Shared = nb::ndarray<nb::ro, nb::device::cpu>;
  Shared shared;
  std::optional<DType> dtype = nb::try_cast(value, shared, /*convert=*/false)
                                   ? dtypeOf(shared.dtype())
                                   : std::nullopt;
  // An array on another device, or one of strings, may still be able to give
  // numpy a copy.
  if (!dtype && nb::hasattr(value, "__array__"))
    return makeArray(value, nullptr);
  if (!dtype)
    throw Error(
        "through DLPack it gives no array of plain numbers in the CPU's "
        "memory; copy it to one");
  std::vector<npy_intp> strides;
  for (size_t d = 0; d < shared.ndim(); ++d)
    strides.push_back(shared.stride(d) * static_cast<int64_t>(sizeOf(*dtype)));
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, describe(*dtype), static_cast<int>(shared.ndim()),
      shared.shape_ptr(), strides.data(), const_cast<void *>(shared.data()), 0,
      nullptr));
  keepAlive(std::move(shared), array);
  return array;
}

nb::object convert(nb::handle value, Tensor &tensor) {
  if (offersDlpack(value))
    return convert(fromDlpack(value), tensor);
  // Left to itself, numpy would drop the NULs at the end of a string, and
  // spell out the numbers in a list that has strings too.
  nb::object array = makeArray(
      value, startsWithString(value) ? describe(DType::String) : nullptr);
  if (PyArray_ISSTRING(asArray(array)) && !PyArray_Check(value.ptr()))
    array = makeArray(value, describe(DType::String));

  PyArrayObject *elements = asArray(array);
  std::span<const int64_t> shape(PyArray_DIMS(elements),
                                 PyArray_NDIM(elements));
  DType dtype = dtypeOf(PyArray_DESCR(elements));
  if (dtype != DType::String) {
    tensor.referTo(dtype, shape, PyArray_DATA(elements));
    return array;
  }

  tensor = Tensor(dtype, {shape.begin(), shape.end()});
  const char *next = PyArray_BYTES(elements);
  bool holdsObjects = PyArray_ISOBJECT(elements);
  npy_intp itemSize = PyArray_ITEMSIZE(elements);
  for (std::string &string : tensor.strings()) {
    if (holdsObjects && *reinterpret_cast<PyObject *const *>(next))
      readString(*reinterpret_cast<PyObject *const *>(next), string);
    else
      readString(checked(PyArray_GETITEM(elements, next)), string);
    next += itemSize;
  }
  return array;
}

} // namespace

void importNumpy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

nb::object readArray(nb::handle value, Tensor &tensor) {
  try {
    return convert(value, tensor);
  } catch (const nb::python_error &error) {
    if (error.matches(PyExc_MemoryError))
      throw Error("there is not enough memory to make an array of it",
                  ErrorKind::OutOfMemory);
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError) &&
        !error.matches(PyExc_RuntimeError))
      throw;
    throw Error(nb::str(error.value()).c_str());
  }
}

DType toDType(nb::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr()))
    throw nb::type_error("expected a numpy dtype");
  return dtypeOf(reinterpret_cast<PyArray_Descr *>(dtype.ptr()));
}

nb::object toArray(Tensor tensor) {
  bool isText = tensor.dtype() == DType::String;
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, describe(tensor.dtype()),
      static_cast<int>(tensor.shape().size()), tensor.shape().data(), nullptr,
      isText ? nullptr : tensor.data(), isText ? 0 : NPY_ARRAY_CARRAY,
      nullptr));
  if (isText) {
    // A new array of objects is all null.
    auto **next = static_cast<PyObject **>(PyArray_DATA(asArray(array)));
    for (const std::string &string : tensor.strings())
      *next++ =
          checked(PyBytes_FromStringAndSize(string.data(), std::ssize(string)))
              .release()
              .ptr();
    return array;
  }
  keepAlive(std::move(tensor), array);
  return array;
}

} // namespace statelift::python
