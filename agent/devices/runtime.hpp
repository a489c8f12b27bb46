#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/model/device.hpp"

namespace coord::devices {

/// A call into a runtime that failed.
struct RuntimeFailure {
  enum class Cause {
    other,
    busy,       ///< Someone else has the device or its memory.
    no_device,  ///< The driver shows none.
    driver,     ///< No program on this machine would get further, whichever libraries it brought.
  };

  std::string text;
  Cause cause = Cause::other;
};

struct RuntimeDevice {
  std::string pci;   ///< Of function 0, since partitions count there. Empty if the runtime cannot tell.
  std::string uuid;  ///< Hexadecimal digits alone. Only CUDA's.
};

/// CUDA, HIP or Level Zero. Once started, a runtime stays in its process and may hang it, so this is for a
/// short-lived one. Every member may throw a `RuntimeFailure`.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Loads the library. Throws a `RuntimeFailure` if there is none.
  static std::unique_ptr<Runtime> load(Vendor vendor);

  /// Gives the devices that the masks leave.
  virtual std::vector<RuntimeDevice> start() = 0;
  /// "CUDA 12.4".
  virtual std::string name() const = 0;
  /// Takes `size` bytes of a device's memory for good, and copies `bytes` there and from there to `back`.
  virtual void copy_there_and_back(int device, std::size_t size, std::span<const char> bytes,
                                   std::span<char> back) = 0;
};

}  // namespace coord::devices
