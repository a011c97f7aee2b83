#pragma once

#include "llvm/Support/JSON.h"

#include <optional>

namespace statelift {

/// Nothing if `source` is not JSON, or is nested deeper than any of our
/// formats.
std::optional<llvm::json::Value> parseJson(llvm::StringRef source);

} // namespace statelift
