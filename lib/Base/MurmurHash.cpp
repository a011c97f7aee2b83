#include "Base/MurmurHash.h"

#include <algorithm>
#include <cstring>

namespace statelift {
namespace {

constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;

/// `hash` already has the seed and the length in it.
uint64_t mixIn(uint64_t hash, std::string_view bytes) {
  auto fold = [](uint64_t word) { return word ^ word >> 47; };
  while (!bytes.empty()) {
    uint64_t word = 0;
    size_t count = std::min(bytes.size(), sizeof word);
    std::memcpy(&word, bytes.data(), count);
    if (count == sizeof word)
      word = fold(word * kFactor) * kFactor;
    hash = (hash ^ word) * kFactor;
    bytes.remove_prefix(count);
  }
  return fold(fold(hash) * kFactor);
}

} // namespace

uint64_t murmurHash(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xDECAFCAFFE;
  return mixIn(kSeed ^ bytes.size() * kFactor, bytes);
}

uint64_t combineHashes(uint64_t first, uint64_t second) {
  // `first` is the seed, and the length counts as one.
  return mixIn(first ^ kFactor,
               {reinterpret_cast<char *>(&second), sizeof second});
}

} // namespace statelift
