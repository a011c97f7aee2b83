#pragma once

#include "Serve/Protocol/Failure.h"

#include <cstdio>

namespace statelift::serve {

/// Writes one line to standard error. Only the main thread does, so a log that
/// nobody reads holds up no request.
template <typename... Parts>
void log(const Parts &...parts) {
  std::fputs(text("statelift: ", printable(text(parts...)), "\n").c_str(),
             stderr);
}

} // namespace statelift::serve
