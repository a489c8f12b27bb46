#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/base/text.hpp"
#include "common/model/device.hpp"

namespace coord::devices {

/// What a vendor library says about a device at one moment. Whatever it cannot tell is empty.
struct Reading {
  std::optional<std::uint64_t> used_bytes;
  std::optional<std::uint64_t> uncorrectable_errors;
  std::string fault;
  std::optional<unsigned> busy_percent;  ///< Of the last moments, in which a kernel ran.
};

using Sensor = std::function<Reading()>;

/// How Intel's runtime numbers a card that has several tiles: `ZE_FLAT_DEVICE_HIERARCHY`.
enum class Tiles { flat, combined, composite };

/// A device, and all that the agent keeps to itself about it.
struct Gpu {
  Device device;
  Strings sources;  ///< "kfd", "hwloc", "nvml".
  int unit = 0;     ///< Which partition, tile, MIG instance or core of its PCI device it is.
  /// Its runtime's number for it, without masks. MIG instances share their card's. Nothing if the runtime
  /// does not see it.
  std::optional<int> ordinal;
  std::string uuid;
  std::string card_uuid;  ///< Of a MIG instance's card.
  bool by_uuid = false;   ///< Whether only its UUID is sure to name it.
  Tiles tiles = Tiles::flat;
  std::uint64_t hive = 0;  ///< AMD's linked GPUs, which the driver resets together. 0 outside a hive.
  bool integrated = false;
  /// Whether the system or other devices draw on its memory, so that the use of it tells nothing of a job.
  bool shared_memory = false;
  std::string file;        ///< Below /dev, such as "dri/renderD128". Empty if unknown.
  Strings display_files;   ///< Its other files below /dev, which graphics tests may want.
  std::vector<int> cores;  ///< The cores near it.
  Sensor sensor;           ///< Empty without a vendor library.
  std::string left_out;    ///< Why it is not on offer.
  bool broken = false;     ///< It is left out for a defect, and not because it is someone else's.
  bool misnamed = false;   ///< It is left out by a mask that asks for a device and names none.
  std::string fault;       ///< Why it is out of service from the start, though on offer.
};

using Gpus = std::vector<Gpu>;

/// "0000:c1:00.0". Such texts sort in PCI order.
std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function = 0);

/// Fills in the architecture and the model, where they are missing, from the PCI device id.
void name_chip(unsigned chip, Device& device);

/// Notes what its architecture and model imply: `integrated`, `shared_memory` and `shareable`.
void classify(Gpu& gpu);

/// Gives `gpu` the facts that it lacks and `other` has.
void add_facts(const Gpu& other, Gpu& gpu);

/// The first with this PCI address, or null.
const Gpu* find_at(const Gpus& gpus, const std::string& pci);

}  // namespace coord::devices
