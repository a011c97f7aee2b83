// Turns the library's errors, and Ctrl-C, into Python exceptions.
#pragma once

#include <nanobind/nanobind.h>

namespace statelift::python {

/// Adds the class Error and a subclass for each ErrorKind. The library's errors
/// are then raised as those subclasses.
void defineErrors(nanobind::module_ &module);

/// The callback for LoadOptions::shouldStop. If a SIGINT has arrived, it runs
/// Python's handler, and returns true if the handler raises. The interrupted
/// call then raises that exception.
bool wasInterrupted();

} // namespace statelift::python
