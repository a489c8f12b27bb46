#include <algorithm>
#include <random>

#include "tests/unit/devices/fixtures.hpp"

namespace coord::devices::test {
namespace {

std::vector<int> ordinals_under(const Environment& inherited, Gpus gpus, Strings& warnings) {
  apply_inherited_masks(inherited, gpus, warnings);
  std::vector<int> ordinals;
  for (const Gpu& gpu : gpus) {
    if (gpu.left_out.empty()) ordinals.push_back(*gpu.ordinal);
  }
  return ordinals;
}

std::vector<int> ordinals_under(const Environment& inherited, Vendor vendor) {
  Strings warnings;
  return ordinals_under(inherited, some_gpus(vendor, 4), warnings);
}

Environment worker_variables(const Gpus& all, const std::vector<int>& leased) {
  std::vector<const Gpu*> own;
  own.reserve(leased.size());
  for (const int index : leased) own.push_back(&all.at(index));
  Environment variables;
  apply_changes(masks_for(own, all, OtherFiles::present), variables);
  return variables;
}

TEST(InheritedMasks, HipCountsWithinWhatRocrLeaves) {
  EXPECT_THAT(ordinals_under({{"ROCR_VISIBLE_DEVICES", "3,1"}, {"HIP_VISIBLE_DEVICES", "1"}}, Vendor::amd),
              ElementsAre(1));
}

TEST(InheritedMasks, BothSetToOneLeaveNothingAndSayWhy) {
  Strings warnings;
  EXPECT_THAT(ordinals_under({{"ROCR_VISIBLE_DEVICES", "1"}, {"HIP_VISIBLE_DEVICES", "1"}},
                             some_gpus(Vendor::amd, 4), warnings),
              IsEmpty());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("among the 1 that ROCR_VISIBLE_DEVICES leaves")));
}

TEST(InheritedMasks, SlurmsListCountsOnce) {
  EXPECT_THAT(
      ordinals_under(
          {{"ROCR_VISIBLE_DEVICES", "2,3"}, {"CUDA_VISIBLE_DEVICES", "2,3"}, {"SLURM_JOB_GPUS", "6,7"}},
          Vendor::amd),
      ElementsAre(2, 3));
}

TEST(InheritedMasks, OpenClsMaskIsRoutineUnderSlurm) {
  Strings warnings;
  ordinals_under({{"GPU_DEVICE_ORDINAL", "0"}, {"SLURM_JOB_ID", "7"}}, some_gpus(Vendor::amd, 1), warnings);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST(InheritedMasks, AnEmptyMaskHidesAllOrNothingAsItsRuntimeHasIt) {
  EXPECT_THAT(ordinals_under({{"CUDA_VISIBLE_DEVICES", ""}}, Vendor::nvidia), IsEmpty());
  EXPECT_THAT(ordinals_under({{"HIP_VISIBLE_DEVICES", ""}}, Vendor::amd), IsEmpty());
  EXPECT_THAT(ordinals_under({{"ZE_AFFINITY_MASK", ""}}, Vendor::intel), ElementsAre(0, 1, 2, 3));
}

TEST(InheritedMasks, NeuronTakesRanges) {
  EXPECT_THAT(ordinals_under({{"NEURON_RT_VISIBLE_CORES", "1-2"}}, Vendor::aws), ElementsAre(1, 2));
}

TEST(InheritedMasks, AUuidThatPartitionsShareNamesNone) {
  Gpus gpus = some_gpus(Vendor::amd, 2);
  gpus[1].uuid = gpus[0].uuid;
  Strings warnings;
  EXPECT_THAT(ordinals_under({{"ROCR_VISIBLE_DEVICES", gpus[0].uuid}}, gpus, warnings), IsEmpty());
}

TEST(InheritedMasks, IndicesOfUnlikeNvidiaCardsGetAWarning) {
  Gpus gpus = some_gpus(Vendor::nvidia, 2);
  gpus[1].device.model = "faster";
  Strings warnings;
  ordinals_under({{"CUDA_VISIBLE_DEVICES", "0"}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}, gpus, warnings);
  EXPECT_THAT(warnings, IsEmpty());
  ordinals_under({{"CUDA_VISIBLE_DEVICES", "0"}}, gpus, warnings);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("fastest GPU first")));
}

TEST(WorkerMasks, EachVendorGetsItsOwnVariables) {
  EXPECT_EQ(worker_variables(some_gpus(Vendor::amd, 4), {1, 3}),
            (Environment{{"ROCR_VISIBLE_DEVICES", "1,3"}, {"HIP_VISIBLE_DEVICES", "0,1"}}));
  EXPECT_EQ(worker_variables(some_gpus(Vendor::nvidia, 4), {2}),
            (Environment{{"CUDA_VISIBLE_DEVICES", "2"}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}));
  EXPECT_EQ(worker_variables(some_gpus(Vendor::intel, 4), {1})["ZE_AFFINITY_MASK"], "1");
  EXPECT_EQ(worker_variables(some_gpus(Vendor::aws, 4), {2, 3})["NEURON_RT_VISIBLE_CORES"], "2-3");
  EXPECT_EQ(worker_variables(some_gpus(Vendor::aws, 4), {0, 3})["NEURON_RT_VISIBLE_CORES"], "0,3");
  EXPECT_EQ(
      worker_variables({}, {}),
      (Environment{{"ROCR_VISIBLE_DEVICES", ""}, {"HIP_VISIBLE_DEVICES", ""}, {"CUDA_VISIBLE_DEVICES", ""}}));
}

/// The runtimes' rules, written apart from the product. Devices go by their UUIDs, which are unique here.
class Runtimes {
 public:
  explicit Runtimes(Environment variables) : variables_(std::move(variables)) {}

  /// What a process sees that can open `gpus`.
  Strings visible(const Gpus& gpus) const {
    std::map<Vendor, Strings> of;
    for (const Gpu& gpu : gpus) of[gpu.device.vendor].push_back(gpu.uuid);
    const bool hip = variables_.contains("HIP_VISIBLE_DEVICES");
    Strings seen = filter(hip ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES",
                          filter("ROCR_VISIBLE_DEVICES", of[Vendor::amd]));
    const bool cuda_starts =
        !variables_.contains("CUDA_DEVICE_ORDER") || variables_.at("CUDA_DEVICE_ORDER") == "PCI_BUS_ID";
    const Strings cuda = cuda_starts ? filter("CUDA_VISIBLE_DEVICES", of[Vendor::nvidia]) : Strings{};
    seen.insert(seen.end(), cuda.begin(), cuda.end());
    const bool ze = variables_.contains("ZE_AFFINITY_MASK") && !variables_.at("ZE_AFFINITY_MASK").empty();
    const Strings intel = ze ? filter("ZE_AFFINITY_MASK", of[Vendor::intel]) : of[Vendor::intel];
    seen.insert(seen.end(), intel.begin(), intel.end());
    return seen;
  }

  /// What `import ray` demands beside an AMD GPU.
  bool suit_ray() const {
    const auto hip = variables_.find("HIP_VISIBLE_DEVICES");
    const auto cuda = variables_.find("CUDA_VISIBLE_DEVICES");
    if (hip == variables_.end()) return !variables_.contains("ROCR_VISIBLE_DEVICES");
    return cuda == variables_.end() || cuda->second == hip->second;
  }

 private:
  Strings filter(const std::string& variable, const Strings& devices) const {
    if (!variables_.contains(variable)) return devices;
    Strings chosen;
    for (const std::string& entry : split(variables_.at(variable), ',')) {
      std::string device;
      for (std::size_t index = 0; index < devices.size(); ++index) {
        if (entry == std::to_string(index) || entry == devices[index]) device = devices[index];
      }
      if (device.empty() || std::ranges::count(chosen, device) > 0) break;
      chosen.push_back(device);
    }
    return chosen;
  }

  Environment variables_;
};

class RandomHosts : public ::testing::Test {
 protected:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  Gpus random_gpus() {
    Gpus gpus;
    for (const Vendor vendor : {Vendor::amd, Vendor::nvidia, Vendor::intel}) {
      for (Gpu& gpu : some_gpus(vendor, below(2) * below(9))) {
        // Two tiles have one file.
        if (vendor == Vendor::intel) gpu.file = fmt::format("intel{}", *gpu.ordinal / 2);
        gpus.push_back(gpu);
      }
    }
    return gpus;
  }

  Environment random_masks(const Gpus& gpus) {
    Environment masks;
    for (const char* variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                 "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}) {
      Strings entries(below(6));
      for (std::string& entry : entries)
        entry = !gpus.empty() && below(5) == 0 ? gpus[below(gpus.size())].uuid : std::to_string(below(8) - 1);
      if (below(3) == 0) masks[variable] = join(entries, ",");
    }
    return masks;
  }

  std::vector<const Gpu*> random_lease(const Gpus& gpus) {
    const auto vendor = static_cast<Vendor>(below(3));
    std::vector<const Gpu*> lease;
    for (const Gpu& gpu : gpus) {
      if (gpu.left_out.empty() && gpu.device.vendor == vendor && below(2) == 0) lease.push_back(&gpu);
    }
    return lease;
  }

 private:
  std::mt19937 random_{5};
};

TEST_F(RandomHosts, TheAgentOffersWhatItSeesAndAWorkerSeesItsLease) {
  int leases_with_devices = 0;
  for (int round = 0; round < 3000; ++round) {
    const Gpus host = random_gpus();
    const Environment inherited = random_masks(host);
    SCOPED_TRACE(fmt::format("round {}: {}", round, join(env_assignments(inherited), " ")));
    Gpus gpus = host;
    Strings warnings;
    apply_inherited_masks(inherited, gpus, warnings);
    Strings offered;
    for (const Gpu& gpu : gpus) {
      if (gpu.left_out.empty()) offered.push_back(gpu.uuid);
    }
    ASSERT_EQ(offered, Runtimes(inherited).visible(host));

    const std::vector<const Gpu*> lease = random_lease(gpus);
    Strings leased;
    for (const Gpu* gpu : lease) leased.push_back(gpu->uuid);
    leases_with_devices += lease.empty() ? 0 : 1;
    for (const OtherFiles others : {OtherFiles::present, OtherFiles::hidden}) {
      Gpus openable = host;
      std::erase_if(openable, [&](const Gpu& gpu) {
        return others == OtherFiles::hidden &&
               std::ranges::none_of(lease, [&](const Gpu* own) { return own->file == gpu.file; });
      });
      Environment variables = inherited;
      apply_changes(masks_for(lease, gpus, others), variables);
      ASSERT_EQ(Runtimes(variables).visible(openable), leased);
      ASSERT_TRUE(Runtimes(variables).suit_ray());
      ASSERT_FALSE(variables.contains("GPU_DEVICE_ORDINAL"));
    }
  }
  EXPECT_GT(leases_with_devices, 500);
}

}  // namespace
}  // namespace coord::devices::test
