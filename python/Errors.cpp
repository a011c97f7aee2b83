#include "Errors.h"

#include "statelift/Error.h"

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

void translate(const std::exception_ptr &thrown, void *type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    if (!PyErr_Occurred())
      return PyErr_SetObject(static_cast<PyObject *>(type),
                             decode(error.what()).ptr());
    // The handler of an interruption has raised its own exception.
    nb::python_error interruption;
    interruption.value().attr("add_note")(decode(error.what()));
    interruption.restore();
  }
}

} // namespace

void defineError(nb::module_ &module) {
  nb::handle error = PyErr_NewExceptionWithDoc(
      "statelift.Error", "A problem with a model or its inputs.", nullptr,
      nullptr);
  module.attr("Error") = error;
  nb::register_exception_translator(translate, error.ptr());
}

// Other signals wait for the call to end, so that their handlers may use the
// model, as one for SIGTERM does that saves its state.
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
