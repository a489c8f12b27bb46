#include "agent/devices/library.hpp"

#include <atomic>

#include "agent/devices/neuron.hpp"
#include "tests/unit/devices/fixtures.hpp"

namespace coord::devices::test {
namespace {

TEST(VendorLibrary, AMissingFileOrSymbolIsNoError) {
  const auto list = [](Library& library) {
    return std::optional(Listing{.driver = std::to_string(library.call(nvml::init))});
  };
  Strings warnings;
  EXPECT_FALSE(Library::consult({"libnothing.so"}, list, never, warnings));
  EXPECT_EQ(Library::consult({"libnothing.so", "libc.so.6"}, list, never, warnings)->driver, "-1");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST(VendorLibrary, AHangingCallReadsAsNothingAndIsNotRepeatedUntilItReturns) {
  struct Driver {
    std::atomic<bool> hangs = true;
    std::atomic<int> calls = 0;
  };
  const auto driver = std::make_shared<Driver>();
  const Sensor sensor = std::make_shared<Library>(Seconds{0.01})->sensor([driver](const Library&) {
    ++driver->calls;
    driver->calls.notify_all();
    driver->hangs.wait(true);
    return Reading{.used_bytes = 7};
  });
  EXPECT_EQ(sensor().used_bytes, std::nullopt);
  driver->calls.wait(0);
  EXPECT_EQ(sensor().used_bytes, std::nullopt);
  EXPECT_EQ(driver->calls, 1);
  driver->hangs = false;
  driver->hangs.notify_all();
  Reading reading;
  while (!reading.used_bytes) reading = sensor();
  EXPECT_EQ(reading.used_bytes, 7U);
}

TEST(NeuronLs, EachCoreIsADeviceUnderItsOwnId) {
  const Gpus cores = *parse_neuron_ls(R"([
      {"neuron_device": 1, "bdf": "0000:10:1c.0", "numa_node": "-1", "nc_count": 2, "memory_size": 64},
      {"neuron_device": 5, "bdf": "a0:00.0", "numa_node": "1", "cpu_affinity": "4-5,9", "neuroncore_ids": [20]}])");
  ASSERT_EQ(cores.size(), 3U);
  EXPECT_EQ(cores[1].ordinal, 3);
  EXPECT_EQ(cores[1].device.numa, std::nullopt);
  EXPECT_EQ(cores[1].device.memory_bytes, 32U);
  EXPECT_EQ(cores[2].ordinal, 20);
  EXPECT_EQ(cores[2].device.pci, "0000:a0:00.0");
  EXPECT_EQ(cores[2].device.numa, 1);
  EXPECT_THAT(cores[2].cores, ElementsAre(4, 5, 9));
}

TEST(NeuronLs, OtherOutputIsRefused) {
  for (const char* text : {"", "{}", "[1]", "[{}]", R"([{"neuron_device": "0", "nc_count": 2}])"})
    EXPECT_FALSE(parse_neuron_ls(text)) << text;
}

}  // namespace
}  // namespace coord::devices::test
