// MurmurHash64A, by which TensorFlow places strings in buckets.
#pragma once

#include <cstdint>
#include <string_view>

namespace statelift {

/// Hashes `bytes` with the seed that TensorFlow uses.
uint64_t murmurHash(std::string_view bytes);
/// Combines two hashes into one. The result depends on their order.
uint64_t combineHashes(uint64_t first, uint64_t second);

} // namespace statelift
