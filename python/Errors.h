// Turns the library's errors, and Ctrl-C, into Python exceptions.
#pragma once

#include <nanobind/nanobind.h>

namespace statelift::python {

/// Adds the class Error and a subclass for each ErrorKind. The library's errors
/// are then raised as those subclasses.
void defineErrors(nanobind::module_ &module);

/// Raises the exception in Python, for a function that nanobind does not wrap.
void setPythonError(const std::exception_ptr &thrown) noexcept;

/// The callback for LoadOptions::shouldStop. If a SIGINT has arrived, it runs
/// Python's handler, and returns true if the handler raises. The interrupted
/// call then raises that exception.
bool wasInterrupted();

} // namespace statelift::python
