#include "agent/devices/cores.hpp"

#include "tests/unit/devices/fixtures.hpp"

namespace coord::devices::test {
namespace {

TEST(Ranges, AreReadOrRefused) {
  EXPECT_THAT(*parse_ranges("0, 2-4"), ElementsAre(0, 2, 3, 4));
  for (const char* text : {"1,", "-1", "3-2", "1-2-3", "x", "0-99999999999"})
    EXPECT_FALSE(parse_ranges(text)) << text;
}

TEST(CoreQuota, TheTightestAncestorCountsRoundedUp) {
  const TempFolder cgroups;
  make_folders(cgroups.path() / "pod/box");
  write_file(cgroups.path() / "pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(core_quota(cgroups.path(), "0::/pod/box\n"), std::nullopt);
  write_file(cgroups.path() / "pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(core_quota(cgroups.path(), "0::/pod/box\n"), 3);
}

TEST(CoreQuota, AContainerOnCgroupV1SeesItsGroupAsTheRoot) {
  const TempFolder cgroups;
  make_folders(cgroups.path() / "cpu");
  write_file(cgroups.path() / "cpu/cpu.cfs_quota_us", "200000\n");
  write_file(cgroups.path() / "cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(core_quota(cgroups.path(), "5:memory:/x\n4:cpu,cpuacct:/docker/abc\n"), 2);
}

TEST(UsableMemory, IsWhatIsAvailableWithinTheCgroupsLimit) {
  const TempFolder cgroups;
  make_folders(cgroups.path() / "pod");
  const std::string meminfo = "MemTotal:  9000 kB\nMemAvailable:   4000 kB\n";
  write_file(cgroups.path() / "pod/memory.max", "max\n");
  EXPECT_EQ(usable_memory(meminfo, cgroups.path(), "0::/pod\n"), 4000U * 1024);
  write_file(cgroups.path() / "pod/memory.max", "1000000\n");
  EXPECT_EQ(usable_memory(meminfo, cgroups.path(), "0::/pod\n"), 1'000'000U);
  EXPECT_EQ(usable_memory("", cgroups.path(), ""), 0U);
}

TEST(Parts, CoverEveryItemOnceAndDifferByOneAtMost) {
  for (std::size_t items = 0; items < 20; ++items) {
    for (std::size_t count = 1; count < 9; ++count) {
      std::size_t next = 0;
      for (cli::Part part{1, count}; part.index <= count; ++part.index) {
        EXPECT_EQ(part.first(items), next);
        next = part.last(items);
        EXPECT_LE(next - part.first(items) - items / count, 1U);
      }
      EXPECT_EQ(next, items);
    }
  }
}

TEST(Binding, StaysWithinTheAgentsCoresAndCanBeTurnedOff) {
  const std::vector<int> allowed = allowed_cores();
  if (allowed.size() < 2) GTEST_SKIP() << "needs two cores";
  const int forbidden = allowed.back() + 1;
  Gpus gpus = some_gpus(Vendor::amd, 2);
  gpus[0].cores = {allowed.back(), forbidden};
  gpus[1].cores = {forbidden};
  const Machine machine(offering(gpus), {});
  EXPECT_THAT(machine.confinement({.devices = {0}}).cores, ElementsAre(allowed.back()));
  EXPECT_EQ(machine.threads({.devices = {0}}), 1);
  EXPECT_THAT(machine.confinement({.devices = {1}}).cores, IsEmpty());
  EXPECT_THAT(machine.confinement({}).cores, IsEmpty());
  const Machine unbound(offering(gpus), {.no_bind = true});
  EXPECT_THAT(unbound.confinement({.devices = {0}}).cores, IsEmpty());
}

}  // namespace
}  // namespace coord::devices::test
