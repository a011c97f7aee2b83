// The encodings that constants and checkpoints share.
#pragma once

#include "IR/Mlir.h"
#include "statelift/Tensor.h"

namespace statelift {

/// Removes a varint from the front of `bytes` and returns it. Returns an empty
/// optional if `bytes` does not start with one.
std::optional<uint64_t> consumeVarint(StringRef &bytes);

/// Removes strings of the given lengths from the front of `bytes`, and stores
/// them in `strings`. Returns false if `bytes` is too short.
bool consumeStrings(StringRef &bytes, ArrayRef<uint64_t> lengths,
                    const Tensor &strings);

} // namespace statelift
