#pragma once

#include "statelift/Visibility.h"

namespace statelift {

/// All of statelift-opt. It is in the library because MLIR is hidden there.
STATELIFT_API int optMain(int argc, char **argv, const char *version);

} // namespace statelift
