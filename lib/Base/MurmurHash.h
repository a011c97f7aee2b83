// MurmurHash64A, by which TensorFlow places strings in buckets.
#pragma once

#include <cstdint>
#include <string_view>

namespace statelift {

/// With the seed that TensorFlow gives it.
uint64_t murmurHash(std::string_view bytes);
/// One hash of two, which depends on their order.
uint64_t combineHashes(uint64_t first, uint64_t second);

} // namespace statelift
