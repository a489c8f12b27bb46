#pragma once

#include "agent/devices/helper_process.hpp"
#include "agent/devices/library.hpp"

namespace coord::devices {

/// The first argument that makes `coord-agent` call `reset_listener_main`.
inline constexpr const char* reset_listener_role = "--as-reset-listener";

/// Hears of the resets of AMD GPUs. Whoever listens holds /dev/kfd to its end, which blocks a change of
/// partitions and a reload of the driver. So that is a process of its own, which lives as long as this
/// object.
class ResetListener {
 public:
  /// `start_limit` is for the library to start.
  ResetListener(const Environment& env, Seconds start_limit);

  /// All that the driver has told up to this moment. While the library hangs: nothing, and without a wait.
  std::vector<ResetEvent> take_events();

 private:
  HelperProcess process_;
  Seconds limit_;
  bool is_asked_ = false;
};

int reset_listener_main();

}  // namespace coord::devices
