// What a library knows of the machine. Unlike the engine, it reads no files.

#include "Base/Machine.h"

#include "Base/Memory.h"

#include <unistd.h>

namespace statelift {

bool hasMemoryFor(uint64_t) { return true; }

std::optional<uint64_t> secondLevelCacheBytes(const std::filesystem::path &) {
  long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? std::optional<uint64_t>(bytes) : std::nullopt;
}

} // namespace statelift
