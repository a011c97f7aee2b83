// How a call ends early: with our errors, or on Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>

namespace statelift::python {

/// Adds the class Error and a subclass for each ErrorKind. The library's errors
/// are then raised as those subclasses.
void defineErrors(nanobind::module_ &module);

/// For LoadOptions::shouldStop. Runs the handler of SIGINT if one has come, and
/// is true if that raises. The call then raises the same.
bool wasInterrupted();

} // namespace statelift::python
