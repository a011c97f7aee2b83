#include "Errors.h"

#include "statelift/Error.h"

#include <array>
#include <csignal>
#include <unistd.h>

namespace nb = nanobind;

namespace statelift::python {
namespace {

/// A message may quote a damaged model's bytes, which need not be UTF-8.
nb::object decode(std::string_view message) {
  return nb::steal(PyUnicode_DecodeUTF8(message.data(),
                                        static_cast<Py_ssize_t>(message.size()),
                                        "backslashreplace"));
}

struct ErrorClass {
  ErrorKind kind;
  const char *name, *kindName, *doc;
};

constexpr auto kErrorClasses = std::to_array<ErrorClass>({
    {ErrorKind::BadInput, "BadInputError", "bad_input",
     "An input, a name, an option or a path that you gave does not fit."},
    {ErrorKind::FailedCheck, "FailedCheckError", "failed_check",
     "The model's own code refused its data, as with an Assert or a bad "
     "index."},
    {ErrorKind::Unsupported, "UnsupportedError", "unsupported",
     "The model or file is sound, but uses what statelift does not support."},
    {ErrorKind::DamagedFile, "DamagedFileError", "damaged_file",
     "A file is malformed or cut short, or has changed since it was loaded."},
    {ErrorKind::OutOfMemory, "OutOfMemoryError", "out_of_memory",
     "There is not enough memory. It is also a MemoryError."},
    {ErrorKind::Cancelled, "CancelledError", "cancelled",
     "The call was stopped. Ctrl-C raises KeyboardInterrupt instead."},
});

/// The Python class of each kind. The module keeps them alive.
std::array<nb::handle, kErrorClasses.size()> classOfKind;

void setPythonError(ErrorKind kind, std::string_view message) {
  if (!PyErr_Occurred())
    return PyErr_SetObject(classOfKind.at(static_cast<size_t>(kind)).ptr(),
                           decode(message).ptr());
  // The handler of SIGINT has raised its own exception, which takes precedence.
  nb::python_error interruption;
  interruption.value().attr("add_note")(decode(message));
  interruption.restore();
}

void translate(const std::exception_ptr &thrown, void * /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    setPythonError(error.kind(), error.what());
  } catch (const std::bad_alloc &) {
    setPythonError(ErrorKind::OutOfMemory, "there is not enough memory");
  }
}

/// The class is named as statelift exports it, which is where pickle looks.
nb::handle defineClass(nb::module_ &module, const char *name, const char *doc,
                       nb::handle bases) {
  nb::handle type = PyErr_NewExceptionWithDoc(
      (std::string("statelift.") + name).c_str(), doc, bases.ptr(), nullptr);
  if (!type)
    throw nb::python_error();
  module.attr(name) = type;
  return type;
}

} // namespace

void defineErrors(nb::module_ &module) {
  nb::handle base = defineClass(module, "Error",
                                "A problem with a model or its inputs. Its "
                                "subclass, and its `kind`, say which sort.",
                                PyExc_Exception);
  for (const ErrorClass &each : kErrorClasses) {
    nb::handle type =
        defineClass(module, each.name, each.doc,
                    each.kind == ErrorKind::OutOfMemory
                        ? nb::make_tuple(base, nb::handle(PyExc_MemoryError))
                        : nb::make_tuple(base));
    type.attr("kind") = each.kindName;
    classOfKind.at(static_cast<size_t>(each.kind)) = type;
  }
  nb::register_exception_translator(translate);
}

void setPythonError(const std::exception_ptr &thrown) noexcept {
  try {
    translate(thrown, nullptr);
  } catch (nb::python_error &raised) {
    raised.restore();
  } catch (const std::exception &other) {
    PyErr_SetString(PyExc_TypeError, other.what());
  }
}

// Only SIGINT is handled during a call. Other signals wait for the call to end,
// so that their handlers may use the model, for example to save its state on
// SIGTERM.
bool wasInterrupted() {
  // Only the main thread handles signals, so the others need not take the GIL.
  if (gettid() != getpid())
    return false;
  nb::gil_scoped_acquire locked;
  if (!PyOS_InterruptOccurred())
    return false;
  auto *frame = reinterpret_cast<PyObject *>(PyEval_GetFrame());
  try {
    nb::module_::import_("signal").attr("getsignal")(SIGINT)(
        SIGINT, frame ? nb::handle(frame) : nb::none());
    return false;
  } catch (nb::python_error &raised) {
    raised.restore();
    return true;
  }
}

} // namespace statelift::python
