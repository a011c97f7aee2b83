// A process is in one control group for each controller, and is bound by the
// limits of that group and of all above it. Versions 1 and 2 name their files
// differently, so each group is asked for both, and has only its own.

#include "Base/Machine.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Threading.h"

#include <fstream>

namespace fs = std::filesystem;
using llvm::StringRef;

namespace statelift {
namespace {

/// Version 1 writes "no limit" as a number that is larger than this.
constexpr uint64_t kMaxLimit = uint64_t{1} << 62;

/// Empty if there is no such file.
std::string contentsOf(const fs::path &file) {
  std::string contents;
  std::getline(std::ifstream(file), contents, '\0');
  return contents;
}

/// Absent for "max", -1 and a missing file.
std::optional<uint64_t> leadingNumber(StringRef text) {
  uint64_t number = 0;
  if (text = text.ltrim();
      text.consumeInteger(10, number) || number > kMaxLimit)
    return std::nullopt;
  return number;
}

std::optional<uint64_t> numberIn(const fs::path &file) {
  return leadingNumber(contentsOf(file));
}

/// From lines that have a name and then a number.
llvm::StringMap<uint64_t> tableIn(const fs::path &file) {
  llvm::StringMap<uint64_t> table;
  std::string contents = contentsOf(file);
  for (StringRef line : llvm::split(contents, '\n'))
    if (auto [name, rest] = line.split(' '); auto number = leadingNumber(rest))
      table[name] = *number;
  return table;
}

/// The list of mounts writes spaces and backslashes in octal.
fs::path unescape(StringRef field) {
  std::string path;
  for (; !field.empty(); field = field.drop_front()) {
    unsigned code = 0;
    if (field.size() > 3 && field[0] == '\\' &&
        !field.substr(1, 3).getAsInteger(8, code)) {
      path += static_cast<char>(code);
      field = field.drop_front(3);
    } else {
      path += field[0];
    }
  }
  return path;
}

bool listHas(StringRef list, StringRef item) {
  return llvm::is_contained(llvm::split(list, ','), item);
}

/// The process's group in version 1's hierarchy for `controller` or, if that is
/// empty, in version 2's. The lines are `id:controllers:group`.
std::optional<fs::path> groupIn(StringRef memberships, StringRef controller) {
  for (StringRef line : llvm::split(memberships, '\n'))
    if (auto [controllers, group] = line.split(':').second.split(':');
        !group.empty() &&
        (controllers == controller || listHas(controllers, controller)))
      return group.str();
  return std::nullopt;
}

/// The folders of the process's groups and of those above them that it can see.
std::vector<fs::path> groupsOf(const fs::path &root, StringRef controller) {
  std::string memberships = contentsOf(root / "proc/self/cgroup");
  std::string mounts = contentsOf(root / "proc/self/mountinfo");
  std::vector<fs::path> folders;
  for (StringRef line : llvm::split(mounts, '\n')) {
    // id parent device top mount-point ... - type source options
    auto [place, system] = line.split(" - ");
    std::optional<fs::path> group;
    if (system.starts_with("cgroup2 "))
      group = groupIn(memberships, "");
    else if (system.starts_with("cgroup ") &&
             listHas(system.rsplit(' ').second, controller))
      group = groupIn(memberships, controller);
    if (!group)
      continue;
    auto fields = llvm::to_vector(llvm::split(place, ' '));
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

/// Bytes that are left, of memory, of swap, and of both together.
struct Headroom {
  void addGroup(const fs::path &group) {
    if (auto max = numberIn(group / "memory.swap.max"))
      bound(swap, *max, group / "memory.swap.current", 0);
    if (auto max = numberIn(group / "memory.max")) {
      llvm::StringMap<uint64_t> stats = tableIn(group / "memory.stat");
      limit = std::min(limit, *max);
      bound(memory, *max, group / "memory.current",
            stats["active_file"] + stats["inactive_file"] +
                stats["slab_reclaimable"]);
    } else if (mayLimitInVersion1(group)) {
      addVersion1(group);
    }
  }

  void addVersion1(const fs::path &group) {
    llvm::StringMap<uint64_t> stats = tableIn(group / "memory.stat");
    uint64_t cached = stats["total_active_file"] + stats["total_inactive_file"];
    // The statistics also have the limits of groups that cannot be seen.
    auto limitOf = [&](const char *file, StringRef inherited) {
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
          llvm::divideCeil(*time, *period), 1, least.value_or(INT_MAX)));
  };
  for (const fs::path &group : groupsOf(root, "cpu")) {
    std::string max = contentsOf(group / "cpu.max");
    add(leadingNumber(max), leadingNumber(StringRef(max).split(' ').second));
    add(numberIn(group / "cpu.cfs_quota_us"),
        numberIn(group / "cpu.cfs_period_us"));
  }
  return least;
}

int usableCores() {
  return std::min(
      static_cast<int>(llvm::hardware_concurrency().compute_thread_count()),
      cpuQuota().value_or(INT_MAX));
}

MemoryRoom memoryRoom(const fs::path &root) {
  Headroom room;
  llvm::StringMap<uint64_t> kibibytes = tableIn(root / "proc/meminfo");
  if (kibibytes.contains("MemAvailable:"))
    room.memory = kibibytes["MemAvailable:"] * 1024;
  room.swap = kibibytes["SwapFree:"] * 1024;
  for (const fs::path &group : groupsOf(root, "memory"))
    room.addGroup(group);
  return {room.limit,
          std::min(llvm::SaturatingAdd(room.memory, room.swap), room.both)};
}

} // namespace statelift
