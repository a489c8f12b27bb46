#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <type_traits>

#include "agent/devices/gpu.hpp"
#include "agent/devices/vendor_api.hpp"
#include "common/base/time.hpp"

namespace coord::devices {

/// What a vendor library lists.
struct Listing {
  Gpus gpus;
  std::string driver;
};

/// A vendor library. It is called on another thread, so that a hung driver costs a wait and not the agent,
/// and it is never unloaded, because that thread may still be inside.
class Library : public std::enable_shared_from_this<Library> {
 public:
  using Lister = std::optional<Listing> (*)(Library&);
  static constexpr int missing_symbol = -1;

  explicit Library(Seconds reading_limit = never) : reading_limit_(reading_limit) {}

  /// Loads the first of `files` that exists. Null if none does.
  static std::shared_ptr<Library> open(const Strings& files);
  const std::string& file() const { return file_; }

  /// Loads the first of `files` that exists and runs `list`. Gives nothing if there is none or it fails, and
  /// also if it takes longer than `limit`, which adds a warning.
  static std::optional<Listing> consult(const Strings& files, Lister list, Seconds limit, Strings& warnings);

  /// Null if the library lacks it.
  template <class Signature>
  Signature* function_for(Symbol<Signature> symbol) const {
    return reinterpret_cast<Signature*>(find(symbol.name));
  }

  /// It has no time limit, so it is for a `Lister`, a sensor or a process that can be killed.
  template <class... Args>
  int call(Symbol<int(Args...)> symbol, std::type_identity_t<Args>... args) const {
    const auto function = function_for(symbol);
    return function ? function(args...) : missing_symbol;
  }

  /// Whether the call succeeded.
  template <class Signature, class... Args>
  bool ok(Symbol<Signature> symbol, Args... args) const {
    return call(symbol, args...) == 0;
  }

  /// Makes a call that counts handles when it gets null, and then fills them in. Empty if it fails.
  template <class Signature, class... Parent>
  std::vector<Handle> handles(Symbol<Signature> symbol, Parent... parent) const {
    std::uint32_t count = 0;
    if (!ok(symbol, parent..., &count, nullptr)) return {};
    std::vector<Handle> found(count);
    found.resize(ok(symbol, parent..., &count, found.data()) ? count : 0);
    return found;
  }

  /// Bounds `read` in time. While one call hangs, all of this library's sensors read nothing, at once.
  Sensor sensor(std::function<Reading(const Library&)> read);

 private:
  void* find(const char* symbol) const;

  void* handle_ = nullptr;
  std::string file_;
  Seconds reading_limit_;
  std::mutex mutex_;  ///< Few of these libraries are safe for two threads.
  std::future<Reading> pending_;
};

/// Where a library of ROCm may be, the newest version first.
Strings rocm_files(std::string_view name, std::initializer_list<int> versions);
inline Strings hip_files() { return rocm_files("amdhip64", {7, 6, 5}); }

std::optional<Listing> consult_nvml(Seconds limit, Strings& warnings);
/// ROCm SMI, or AMD SMI where that is missing.
std::optional<Listing> consult_amd_smi(Seconds limit, Strings& warnings);

struct ResetEvent {
  std::string pci;
  bool is_over = false;  ///< The driver tells of a reset as it begins and as it ends.
};
/// Gives the events since it was last called.
using ResetEvents = std::function<std::vector<ResetEvent>()>;

/// Empty without either library. From then on this process holds /dev/kfd, until it ends.
ResetEvents subscribe_to_amd_resets();

}  // namespace coord::devices
