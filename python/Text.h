// Conversions between Python's str and our strings. A damaged model's names
// need not be UTF-8, so invalid bytes become lone surrogates, as in Python's
// file names. Include this in place of nanobind's own casters for strings.
#pragma once

#include <nanobind/nanobind.h>
#include <string>

namespace statelift::python {

inline nanobind::object toStr(const std::string &bytes) {
  return nanobind::steal(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
}

/// Returns the bytes of a str. They are valid while both the str and `owner`
/// are alive.
inline std::string_view bytesOf(nanobind::handle str, nanobind::object &owner) {
  Py_ssize_t size = 0;
  if (const char *utf8 = PyUnicode_AsUTF8AndSize(str.ptr(), &size))
    return {utf8, static_cast<size_t>(size)};
  for (const char *errors : {"surrogateescape", "backslashreplace"}) {
    PyErr_Clear();
    owner =
        nanobind::steal(PyUnicode_AsEncodedString(str.ptr(), "utf-8", errors));
    if (owner)
      return {PyBytes_AS_STRING(owner.ptr()), nanobind::len(owner)};
  }
  throw nanobind::python_error();
}

} // namespace statelift::python

// NOLINTBEGIN(readability-identifier-naming): nanobind chooses these names.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, uint32_t, cleanup_list *) {
    if (!isinstance<str>(source))
      return false;
    object owner;
    value = statelift::python::bytesOf(source, owner);
    return true;
  }

  static handle from_cpp(const std::string &bytes, rv_policy, cleanup_list *) {
    return statelift::python::toStr(bytes).release();
  }
};
// NOLINTEND(readability-identifier-naming)
