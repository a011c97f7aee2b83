#pragma once

#include "llvm/Support/JSON.h"

#include <optional>

namespace statelift {

/// Returns an empty optional if `source` is not JSON, or is nested more deeply
/// than any of our formats needs.
std::optional<llvm::json::Value> parseJson(llvm::StringRef source);

} // namespace statelift
