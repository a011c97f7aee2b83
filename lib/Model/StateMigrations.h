// Bringing the state files of earlier releases up to date.
#pragma once

#include "Runtime/Variables.h"
#include "Support/Mlir.h"
#include "Support/TensorIO.h"

namespace statelift {

/// Whether it is a random stream as version 0.1 stored them.
bool isStreamOfThreeNumbers(StringRef key, const Shape &shape);

/// Rewrites what version 0.1 stored in another way. It changes no variable.
void migrateState(NamedTensors &tensors, Variables &variables);

} // namespace statelift
