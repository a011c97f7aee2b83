// Reading a container's limits, from files laid out as /proc and /sys are.

#include "Base/Machine.h"

#include "Base/Fail.h"
#include "llvm/Support/FileSystem.h"

#include <fstream>
#include <gtest/gtest.h>

namespace fs = std::filesystem;

namespace statelift {
namespace {

class Machine : public testing::Test {
protected:
  void SetUp() override {
    llvm::SmallString<64> folder;
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("machine", folder));
    root = folder.c_str();
    put("proc/meminfo", "MemAvailable:    100 kB\nSwapFree:  0 kB\n");
  }
  void TearDown() override { fs::remove_all(root); }

  void put(const std::string &name, const std::string &contents) const {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents;
  }

  void enterVersion2() const {
    put("proc/self/cgroup", "0::/pod/job\n");
    put("proc/self/mountinfo",
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  /// As Docker has it: the container's own group is at the top of each mount.
  void enterVersion1() const {
    put("proc/self/cgroup",
        "5:cpuset:/\n4:cpu,cpuacct:/a b/job\n3:memory:/a b/job\n0::/\n");
    put("proc/self/mountinfo",
        "30 20 0:25 / /cg/set rw - cgroup cgroup rw,cpuset\n"
        "31 20 0:26 /a\\040b /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "32 20 0:27 /a\\040b/job /cg/memory rw - cgroup cgroup rw,memory\n"
        "33 20 0:26 /other /cg/other rw - cgroup cgroup rw,cpu,cpuacct\n");
  }

  fs::path root;
};

TEST_F(Machine, WithNoGroupsHasWhatTheSystemHas) {
  EXPECT_EQ(cpuQuota(root), std::nullopt);
  EXPECT_EQ(memoryRoom(root).available, 102400U);
  EXPECT_EQ(memoryRoom(root / "nothing").available, UINT64_MAX);
}

TEST_F(Machine, HasTheSecondLevelCacheThatTheSystemLists) {
  EXPECT_EQ(secondLevelCacheBytes(root), std::nullopt);
  int index = 0;
  for (auto [level, size] : {std::pair(1, 48), {1, 32}, {2, 1280}, {3, 8192}}) {
    std::string cache =
        text("sys/devices/system/cpu/cpu0/cache/index", index++);
    put(cache + "/level", text(level, "\n"));
    put(cache + "/size", text(size, "K\n"));
  }
  EXPECT_EQ(secondLevelCacheBytes(root), 1280U << 10);
}

TEST_F(Machine, HasTheLeastQuotaOfVersion2) {
  enterVersion2();
  put("cg/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cpuQuota(root), std::nullopt);
  put("cg/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpuQuota(root), 3);
  put("cg/pod/job/cpu.max", "800000 100000\n");
  EXPECT_EQ(cpuQuota(root), 3);
  put("cg/pod/job/cpu.max", "1000 100000\n");
  EXPECT_EQ(cpuQuota(root), 1);
}

TEST_F(Machine, HasTheLeastQuotaOfVersion1) {
  enterVersion1();
  for (const char *group : {"cpu", "cpu/job", "set", "other"}) {
    put(text("cg/", group, "/cpu.cfs_quota_us"), "50000\n");
    put(text("cg/", group, "/cpu.cfs_period_us"), "50000\n");
  }
  put("cg/cpu/cpu.cfs_quota_us", "200000\n");
  put("cg/cpu/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpuQuota(root), 4);
}

TEST_F(Machine, HasWhatTheFullestGroupOfVersion2Leaves) {
  enterVersion2();
  put("cg/pod/job/memory.max", "max\n");
  EXPECT_EQ(memoryRoom(root).available, 102400U);
  put("cg/pod/job/memory.max", "5000\n");
  put("cg/pod/job/memory.current", "4900\n");
  put("cg/pod/job/memory.stat",
      "file 4000\nshmem 1000\nactive_file 1000\ninactive_file 2000\n");
  EXPECT_EQ(memoryRoom(root).available, 3100U);
  put("cg/pod/memory.max", "9000\n");
  put("cg/pod/memory.current", "8000\n");
  EXPECT_EQ(memoryRoom(root).available, 1000U);
  EXPECT_EQ(memoryRoom(root).limit, 5000U);

  put("proc/meminfo", "MemAvailable: 100 kB\nSwapFree: 1 kB\n");
  EXPECT_EQ(memoryRoom(root).available, 2024U);
  put("cg/pod/memory.swap.max", "0\n");
  put("cg/pod/memory.current", "9500\n");
  EXPECT_EQ(memoryRoom(root).available, 0U);
}

TEST_F(Machine, HasWhatTheGroupOfVersion1Leaves) {
  enterVersion1();
  put("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  put("cg/memory/memory.usage_in_bytes", "4900\n");
  EXPECT_EQ(memoryRoom(root).limit, UINT64_MAX);
  put("cg/memory/memory.stat",
      "hierarchical_memory_limit 6000\ntotal_active_file 1000\n"
      "total_inactive_file 2000\n");
  EXPECT_EQ(memoryRoom(root).available, 4100U);
  put("cg/memory/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(memoryRoom(root).available, 3100U);

  put("proc/meminfo", "MemAvailable: 100 kB\nSwapFree: 50 kB\n");
  put("cg/memory/memory.memsw.limit_in_bytes", "7000\n");
  put("cg/memory/memory.memsw.usage_in_bytes", "5900\n");
  EXPECT_EQ(memoryRoom(root).available, 4100U);
}

} // namespace
} // namespace statelift
