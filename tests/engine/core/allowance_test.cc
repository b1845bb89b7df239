#include "engine/core/allowance.h"

#include <gtest/gtest.h>

#include "tests/support/temporary_folder.h"

namespace tensorhold::testing {
namespace {

TEST(Cgroups, TheTightestOfTheGroupsAroundTheProcessCounts) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/pods/one\n");
  root.write("sys/fs/cgroup/pods/memory.max", "1000\n");
  root.write("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/pods/one/memory.max", "max\n");
  root.write("sys/fs/cgroup/pods/one/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/pods/other/memory.max", "10\n");
  const CgroupLimits limits = read_cgroup_limits(root.path());
  EXPECT_EQ(limits.memory_bytes, 1000U);
  EXPECT_EQ(limits.cores, 3U);
}

TEST(Cgroups, AContainerOfVersionOneSeesItsGroupAtTheTop) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:memory:/docker/id\n4:cpu,cpuacct:/docker/id\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  const CgroupLimits limits = read_cgroup_limits(root.path());
  EXPECT_EQ(limits.memory_bytes, 4096U);
  EXPECT_EQ(limits.cores, 1U);
}

TEST(Cgroups, MayLimitNothing) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "1:cpu:/\n0::/\n");
  root.write("sys/fs/cgroup/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  const CgroupLimits limits = read_cgroup_limits(root.path());
  EXPECT_FALSE(limits.memory_bytes || limits.cores);
}

}  // namespace
}  // namespace tensorhold::testing
