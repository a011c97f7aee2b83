// A process is in one control group for each controller, and is bound by the
// limits of that group and of all above it. Versions 1 and 2 name their files
// differently, so each group is asked for both, and has only its own.

#include "Base/Machine.h"

#include "Base/Arithmetic.h"
#include "Base/Memory.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <fstream>
#include <map>
#include <ranges>
#include <sched.h>
#include <thread>
#include <vector>

namespace fs = std::filesystem;

namespace statelift {
namespace {

/// Version 1 writes "no limit" as a number that is larger than this.
constexpr uint64_t kMaxLimit = uint64_t{1} << 62;

/// How many bytes are allocated between two readings of the system's free
/// memory. Filling the larger stride takes far longer than a reading, but a
/// small container needs readings more often.
constexpr uint64_t kMinStride = 8 << 20;
constexpr uint64_t kMaxStride = 64 << 20;
constexpr uint64_t kStridesPerLimit = 32;

using Table = std::map<std::string, uint64_t>;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto part : std::views::split(text, separator))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

/// Returns what comes before and after the first `separator`. If there is none,
/// the second part is empty.
std::pair<std::string_view, std::string_view>
cutAt(std::string_view text, std::string_view separator) {
  size_t at = text.find(separator);
  if (at == std::string_view::npos)
    return {text, {}};
  return {text.substr(0, at), text.substr(at + separator.size())};
}

/// Returns an empty string if there is no such file.
std::string contentsOf(const fs::path &file) {
  std::string contents;
  std::getline(std::ifstream(file), contents, '\0');
  return contents;
}

/// Returns an empty optional for "max", -1 and an empty text.
std::optional<uint64_t> leadingNumber(std::string_view text) {
  uint64_t number = 0;
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc() ||
      number > kMaxLimit)
    return std::nullopt;
  return number;
}

std::optional<uint64_t> numberIn(const fs::path &file) {
  return leadingNumber(contentsOf(file));
}

/// Reads a file whose lines have a name and then a number.
Table tableIn(const fs::path &file) {
  Table table;
  std::string contents = contentsOf(file);
  for (std::string_view line : split(contents, '\n'))
    if (auto [name, rest] = cutAt(line, " "); auto number = leadingNumber(rest))
      table[std::string(name)] = *number;
  return table;
}

/// The list of mounts writes spaces and backslashes in octal.
fs::path unescape(std::string_view field) {
  std::string path;
  for (; !field.empty(); field.remove_prefix(1)) {
    unsigned code = 0;
    if (field.size() > 3 && field[0] == '\\' &&
        std::from_chars(&field[1], &field[1] + 3, code, 8).ptr ==
            &field[1] + 3) {
      path += static_cast<char>(code);
      field.remove_prefix(3);
    } else {
      path += field[0];
    }
  }
  return path;
}

bool listHas(std::string_view list, std::string_view item) {
  return std::ranges::count(split(list, ','), item) != 0;
}

/// Returns the process's group in version 1's hierarchy for `controller` or, if
/// that is empty, in version 2's. The lines are `id:controllers:group`.
std::optional<fs::path> groupIn(std::string_view memberships,
                                std::string_view controller) {
  for (std::string_view line : split(memberships, '\n'))
    if (auto [controllers, group] = cutAt(cutAt(line, ":").second, ":");
        !group.empty() &&
        (controllers == controller || listHas(controllers, controller)))
      return group;
  return std::nullopt;
}

/// Returns the folders of the process's groups and of those above them that it
/// can see.
std::vector<fs::path> groupsOf(const fs::path &root,
                               std::string_view controller) {
  std::string memberships = contentsOf(root / "proc/self/cgroup");
  std::string mounts = contentsOf(root / "proc/self/mountinfo");
  std::vector<fs::path> folders;
  for (std::string_view line : split(mounts, '\n')) {
    // id parent device top mount-point ... - type source options
    auto [place, system] = cutAt(line, " - ");
    std::optional<fs::path> group;
    if (system.starts_with("cgroup2 "))
      group = groupIn(memberships, "");
    else if (system.starts_with("cgroup ") &&
             listHas(split(system, ' ').back(), controller))
      group = groupIn(memberships, controller);
    if (!group)
      continue;
    auto fields = split(place, ' ');
    fields.resize(5);
    // A container's mount may have the container's own group at its top.
    fs::path below = group->lexically_relative(unescape(fields[3]));
    if (below.empty() || *below.begin() == "..")
      continue;
    folders.push_back(root / unescape(fields[4]).relative_path());
    for (const fs::path &name : below)
      if (name != ".")
        folders.push_back(folders.back() / name);
  }
  return folders;
}

/// Statistics are slow to read for a group that has many below it. They are
/// needed where it has a limit, or lies under groups that cannot be seen.
bool mayLimitInVersion1(const fs::path &group) {
  auto has = [](const fs::path &folder, const char *file) {
    std::error_code ignored;
    return fs::exists(folder / file, ignored);
  };
  // Only the root of the whole hierarchy has a release agent.
  return numberIn(group / "memory.limit_in_bytes") ||
         (has(group, "memory.limit_in_bytes") && !has(group, "release_agent") &&
          !has(group.parent_path(), "memory.limit_in_bytes"));
}

/// The bytes that are left of memory, of swap, and of both together.
struct Headroom {
  void addGroup(const fs::path &group) {
    if (auto max = numberIn(group / "memory.swap.max"))
      bound(swap, *max, group / "memory.swap.current", 0);
    if (auto max = numberIn(group / "memory.max")) {
      Table stats = tableIn(group / "memory.stat");
      limit = std::min(limit, *max);
      bound(memory, *max, group / "memory.current",
            stats["active_file"] + stats["inactive_file"] +
                stats["slab_reclaimable"]);
    } else if (mayLimitInVersion1(group)) {
      addVersion1(group);
    }
  }

  void addVersion1(const fs::path &group) {
    Table stats = tableIn(group / "memory.stat");
    uint64_t cached = stats["total_active_file"] + stats["total_inactive_file"];
    // The statistics also have the limits of groups that cannot be seen.
    auto limitOf = [&](const char *file, const char *inherited) {
      uint64_t own = numberIn(group / file).value_or(UINT64_MAX);
      return stats.contains(inherited) ? std::min(own, stats[inherited]) : own;
    };
    uint64_t max =
        limitOf("memory.limit_in_bytes", "hierarchical_memory_limit");
    limit = std::min(limit, max);
    bound(memory, max, group / "memory.usage_in_bytes", cached);
    bound(both,
          limitOf("memory.memsw.limit_in_bytes", "hierarchical_memsw_limit"),
          group / "memory.memsw.usage_in_bytes", cached);
  }

  /// Lowers `left` to what `max` leaves, once the caches are dropped.
  static void bound(uint64_t &left, uint64_t max, const fs::path &usage,
                    uint64_t cached) {
    if (max == UINT64_MAX)
      return;
    uint64_t used = numberIn(usage).value_or(0);
    used -= std::min(used, cached);
    left = std::min(left, max - std::min(max, used));
  }

  uint64_t memory = UINT64_MAX, swap = 0, both = UINT64_MAX;
  uint64_t limit = UINT64_MAX;
};

} // namespace

std::optional<int> cpuQuota(const fs::path &root) {
  std::optional<int> least;
  auto add = [&](std::optional<uint64_t> time, std::optional<uint64_t> period) {
    if (time && period && *period != 0)
      least = static_cast<int>(std::clamp<uint64_t>(
          divideRoundingUp(*time, *period), 1, least.value_or(INT_MAX)));
  };
  for (const fs::path &group : groupsOf(root, "cpu")) {
    std::string max = contentsOf(group / "cpu.max");
    add(leadingNumber(max), leadingNumber(cutAt(max, " ").second));
    add(numberIn(group / "cpu.cfs_quota_us"),
        numberIn(group / "cpu.cfs_period_us"));
  }
  return least;
}

int usableCores() {
  // The call fails on a machine that has more cores than the set has bits.
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cores, 1, cpuQuota().value_or(INT_MAX));
}

std::optional<uint64_t> secondLevelCacheBytes(const fs::path &root) {
  // On Arm, sysconf knows nothing of caches.
  fs::path caches = root / "sys/devices/system/cpu/cpu0/cache";
  for (int index = 0;; ++index) {
    fs::path cache = caches / ("index" + std::to_string(index));
    std::optional<uint64_t> level = numberIn(cache / "level");
    if (!level)
      return std::nullopt;
    if (auto kibibytes = numberIn(cache / "size"); kibibytes && level == 2U)
      return *kibibytes * 1024;
  }
}

MemoryRoom memoryRoom(const fs::path &root) {
  Headroom room;
  Table kibibytes = tableIn(root / "proc/meminfo");
  if (kibibytes.contains("MemAvailable:"))
    room.memory = kibibytes["MemAvailable:"] * 1024;
  room.swap = kibibytes["SwapFree:"] * 1024;
  for (const fs::path &group : groupsOf(root, "memory"))
    room.addGroup(group);
  return {room.limit,
          std::min(saturatingSum(room.memory, room.swap), room.both)};
}

bool hasMemoryFor(uint64_t bytes) {
  // Small requests count too, since enough of them fill any machine.
  thread_local uint64_t unchecked = 0;
  thread_local uint64_t stride = kMinStride;
  unchecked = saturatingSum(unchecked, bytes);
  if (unchecked < stride)
    return true;
  // The reading allocates too, and must not start another.
  unchecked = 0;
  stride = kMaxStride;
  MemoryRoom room = memoryRoom();
  stride = std::clamp(room.limit / kStridesPerLimit, kMinStride, kMaxStride);
  return saturatingSum(bytes, 2 * stride) <= room.available;
}

} // namespace statelift
