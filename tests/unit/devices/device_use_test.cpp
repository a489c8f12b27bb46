#include "agent/devices/device_tracker.hpp"
#include "tests/unit/devices/fixtures.hpp"

namespace coord::devices::test {
namespace {

using msg::Health;

class WatchedGpus : public ::testing::Test {
 protected:
  WatchedGpus() {
    for (const Gpu& gpu : some_gpus(Vendor::amd, 2)) write_file(dev.path() / gpu.file, "");
  }

  /// Two GPUs. The first reads as `reading`.
  Machine machine(Seconds clean_timeout = std::chrono::hours(1)) {
    Inventory inventory = offering(some_gpus(Vendor::amd, 2));
    inventory.gpus[0].sensor = [this] { return reading; };
    for (Gpu& gpu : inventory.gpus) gpu.hive = hive;
    inventory.dev = dev.path();
    return {inventory, cli::OfferOptions{.clean_timeout = clean_timeout}};
  }

  void listen_to(Machine& host) {
    host.watch().connect(
        [this](const msg::DeviceHealth& change) {
          told.push_back(fmt::format("{} {}", change.device, change.reason));
        },
        [this] { return std::exchange(resets, {}); });
  }

  std::uint64_t hive = 0;
  Strings told;
  std::vector<ResetEvent> resets;
  const Lease first{.devices = {0}};
  TempFolder dev;
  Reading reading{.used_bytes = gib, .uncorrectable_errors = 3};
};

TEST_F(WatchedGpus, ThePeakCountsFromTheBaseline) {
  Machine host = machine();
  DeviceUse device_use = host.occupy(first);
  for (const std::uint64_t used : {3 * gib, 6 * gib, 2 * gib}) {
    reading.used_bytes = used;
    device_use.sample();
  }
  EXPECT_EQ(device_use.peak_bytes(), 5 * gib);
}

TEST_F(WatchedGpus, MemoryThatIsFreedLateIsWaitedForAndIsNoLeak) {
  Machine host = machine();
  DeviceUse device_use = host.occupy(first);
  reading.used_bytes = 9 * gib;
  EXPECT_FALSE(device_use.settled());
  reading.used_bytes = gib + 4096;
  EXPECT_TRUE(device_use.settled());
  EXPECT_EQ(device_use.leak(), std::nullopt);
}

TEST_F(WatchedGpus, ALeakIsBlamedOnItsJobAndNotOnTheNext) {
  Machine host = machine(Seconds(0.001));
  {
    DeviceUse device_use = host.occupy(first);
    reading.used_bytes = 3 * gib;
    while (!device_use.settled()) {
    }
    EXPECT_EQ(device_use.leak(), "left 2.0 GiB in use on GPU 0 (0000:01:00.0)");
  }
  DeviceUse next = host.occupy(first);
  EXPECT_TRUE(next.settled());
  EXPECT_EQ(next.leak(), std::nullopt);
}

TEST_F(WatchedGpus, OfThoseWhoShareAGpuTheLastWaitsAndNoneIsBlamed) {
  Machine host = machine();
  DeviceUse last = host.occupy(first);
  {
    DeviceUse other = host.occupy(first);
    reading.used_bytes = 60 * gib;
    EXPECT_THAT(host.occupy(first).refusals(), IsEmpty());
    EXPECT_TRUE(other.settled());
  }
  last.sample();
  EXPECT_FALSE(last.settled());
  EXPECT_EQ(last.leak(), std::nullopt);
  EXPECT_EQ(last.peak_bytes(), std::nullopt);
}

TEST_F(WatchedGpus, AGpuThatSomeoneElseHasFilledIsRefusedUntilItIsFree) {
  Machine host = machine();
  reading.used_bytes = 60 * gib;
  EXPECT_EQ(host.occupy(first).refusals().at(0).reason, "another process holds 60.0 GiB of its 64.0 GiB");
  EXPECT_EQ(host.health(0).health, Health::occupied);
  reading.used_bytes = 0;
  EXPECT_EQ(host.health(0).health, Health::ready);
}

TEST_F(WatchedGpus, OnlyNewEccErrorsMakeItSickAndThatIsToldOnce) {
  Machine host = machine();
  listen_to(host);
  DeviceUse device_use = host.occupy(first);
  device_use.sample();
  EXPECT_THAT(told, IsEmpty());
  reading.uncorrectable_errors = 5;
  device_use.sample();
  device_use.sample();
  EXPECT_THAT(told, ElementsAre("0 2 uncorrectable ECC errors"));
  reading = {};
  EXPECT_EQ(host.health(0).health, Health::sick);
}

TEST_F(WatchedGpus, AResetIsToldOnceForTheWholeHiveByWhoeverLooksFirst) {
  hive = 7;
  Machine host = machine();
  listen_to(host);
  DeviceUse device_use = host.occupy(first);
  resets = {{"0000:02:00.0", false}, {"0000:02:00.0", true}};
  device_use.sample();
  EXPECT_THAT(told, ElementsAre("1 the driver has reset it",
                                "0 the driver has reset it, with the hive of 0000:02:00.0"));
  EXPECT_EQ(host.occupy({.devices = {1}}).refusals().at(0).health, Health::reset);
  EXPECT_EQ(told.size(), 2U);
}

TEST_F(WatchedGpus, AGpuIsProvedAgainOnlyOnceTheResetIsOverAndItsHolderHasLeft) {
  Machine host = machine();
  listen_to(host);
  DeviceTracker& watch = host.watch();
  {
    DeviceUse device_use = host.occupy(first);
    resets = {{"0000:01:00.0", true}};
    device_use.sample();
    EXPECT_FALSE(watch.begin_proof(0));
    resets = {{"0000:01:00.0", false}};
  }
  watch.review();
  EXPECT_FALSE(watch.begin_proof(0));
  resets = {{"0000:01:00.0", true}};
  watch.review();
  ASSERT_TRUE(watch.begin_proof(0));
  watch.end_proof({0, Health::ready});
  EXPECT_THAT(told, ElementsAre("0 the driver has reset it", "0 "));
  EXPECT_THAT(host.occupy({.devices = {0, 1}}).refusals(), IsEmpty());
}

TEST_F(WatchedGpus, AProofThatAResetCutsShortCountsForNothingAndIsNotRepeatedForEver) {
  Machine host = machine();
  listen_to(host);
  host.watch().require_proof(0);
  while (host.watch().begin_proof(0)) {
    resets = {{"0000:01:00.0", true}};
    host.watch().end_proof({0, Health::ready});
  }
  EXPECT_THAT(told, ElementsAre("0 the driver has reset it", "0 the driver keeps resetting it"));
}

TEST_F(WatchedGpus, AGpuWhoseFileHasGoneIsSick) {
  Machine host = machine();
  fs::remove(dev.path() / "amd1");
  EXPECT_EQ(host.health(1).health, Health::sick);
}

TEST_F(WatchedGpus, TwoAgentsTakeTurnsAndARefusedLeaseHoldsNothing) {
  Machine one = machine();
  Machine other = machine();
  {
    const DeviceUse held = one.occupy({.devices = {1}});
    const DeviceUse refused = other.occupy({.devices = {0, 1}});
    ASSERT_EQ(refused.refusals().size(), 1U);
    EXPECT_EQ(refused.refusals()[0].device, 1);
    EXPECT_EQ(refused.refusals()[0].health, Health::occupied);
    EXPECT_THAT(one.occupy(first).refusals(), IsEmpty());
  }
  EXPECT_THAT(other.occupy({.devices = {0, 1}}).refusals(), IsEmpty());
}

}  // namespace
}  // namespace coord::devices::test
