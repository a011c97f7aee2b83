// TensorFlow's ops for programs on a TPU, with the engine as the device.
#pragma once

#include "Runtime/Environment.h"
#include "Runtime/Host/Kernel.h"
#include "Runtime/Verdicts.h"

namespace statelift::executor {

bool isDeviceOp(Operation *op);

/// Throws Error.
host::Kernel makeDeviceKernel(Operation *op, Environment &environment,
                              Verdicts &verdicts);

} // namespace statelift::executor
