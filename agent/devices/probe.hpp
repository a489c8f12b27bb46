#pragma once

#include "agent/devices/confinement.hpp"
#include "agent/devices/helper_process.hpp"
#include "agent/devices/runtime.hpp"

namespace coord::devices {

/// The first argument that makes `coord-agent` call `probe_main`.
inline constexpr const char* probe_role = "--as-probe";

struct ProbeRequest {
  Vendor vendor = Vendor::amd;
  std::vector<RuntimeDevice> wanted;  ///< The devices to use. One without a UUID goes by its address.
  bool allows_others = false;         ///< Otherwise the runtime must show exactly those, in that order.
  std::size_t bytes = 1 << 20;        ///< To take on each.
  Confinement confinement;
};

struct ProbeReport {
  /// How far it came.
  enum class Stage { nothing, loaded, started, found, passed };

  Stage stage = Stage::nothing;
  std::string runtime;  ///< "CUDA 12.4".
  Strings seen;         ///< The PCI addresses that the runtime shows.
  RuntimeFailure failure;
  bool wrong_data = false;
  bool timed_out = false;

  bool passed() const { return stage == Stage::passed; }
};

/// A short-lived process that loads a vendor's runtime, counts the devices, compares their addresses, and
/// copies a pattern there and back. It starts at once, and keeps its device memory as long as it lives.
class Probe {
 public:
  /// Throws an `Error` if no process can be started.
  Probe(const ProbeRequest& order, const Environment& env, Seconds limit);

  /// Waits for the outcome, or until `stop_fd` is readable.
  ProbeReport report(int stop_fd = -1);
  /// Tells it to let go of its devices.
  void release();
  /// Also waits until it has.
  void finish();

 private:
  std::optional<HelperProcess> process_;
  Seconds limit_;
  Seconds deadline_;
};

int probe_main();

}  // namespace coord::devices
