// TensorFlow's ops for programs on a TPU, with the engine as the device.
#pragma once

#include "Runtime/Host/Kernel.h"
#include "Runtime/Session.h"
#include "Runtime/Verdicts.h"

namespace statelift::executor {

bool isDeviceOp(Operation *op);

/// Throws Error.
host::Kernel makeDeviceKernel(Operation *op, Session &session,
                              Verdicts &verdicts);

} // namespace statelift::executor
