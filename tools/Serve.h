#pragma once

#include "Serve/Options.h"

namespace statelift {

/// Loads the server's library, and serves until a signal comes. Throws Error.
void runServer(const serve::Options &options);

} // namespace statelift
