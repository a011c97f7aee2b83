// TensorFlow's ops for programs on a TPU, with the engine as the device.
#pragma once

#include "Driver/Compiler.h"
#include "Driver/Verdicts.h"
#include "Host/Kernels/Kernel.h"

namespace statelift::executor {

bool isDeviceOp(Operation *op);

/// Throws Error.
host::HostKernel makeDeviceKernel(Operation *op, Compiler &compiler,
                                  Verdicts &verdicts);

} // namespace statelift::executor
