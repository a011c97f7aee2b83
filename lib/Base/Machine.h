// How much of the machine this process may use. In a container, its control
// groups allow less than the machine has. /proc and /sys are under `root`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace statelift {

/// The least quota of the process's groups, in cores and rounded up.
std::optional<int> cpuQuota(const std::filesystem::path &root = "/");
/// The cores that the process may run on, but no more than its quota.
int usableCores();

/// In bytes. Each is UINT64_MAX if nothing is known of it.
struct MemoryRoom {
  /// The least limit of the process's groups.
  uint64_t limit = UINT64_MAX;
  /// What can still be filled, counting swap and caches that can be dropped.
  uint64_t available = UINT64_MAX;
};

MemoryRoom memoryRoom(const std::filesystem::path &root = "/");

} // namespace statelift
