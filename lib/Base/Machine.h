// How much of the machine this process may use. In a container, its control
// groups allow less than the machine has. Tests pass a `root` under which
// they have made their own /proc and /sys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace statelift {

/// Returns the least CPU quota of the process's groups, in cores and rounded
/// up, or an empty optional if none has a quota.
std::optional<int> cpuQuota(const std::filesystem::path &root = "/");
/// The cores that the process may run on, but no more than its quota.
int usableCores();

/// Returns the size of a core's second-level cache, or an empty optional if the
/// system does not tell it.
std::optional<uint64_t>
secondLevelCacheBytes(const std::filesystem::path &root = "/");

/// Both figures are in bytes, and are UINT64_MAX if they are not known.
struct MemoryRoom {
  /// The least limit of the process's groups.
  uint64_t limit = UINT64_MAX;
  /// What can still be filled, counting swap and caches that can be dropped.
  uint64_t available = UINT64_MAX;
};

MemoryRoom memoryRoom(const std::filesystem::path &root = "/");

} // namespace statelift
