#include "agent/devices/runtime.hpp"

#include <array>

#include <fmt/core.h>

#include "agent/devices/library.hpp"

namespace coord::devices {
namespace {

using Cause = RuntimeFailure::Cause;

/// Reads "0000:C1:00.0", whose domain may have eight digits.
std::string address_of_card(std::string_view bus_id) {
  const Strings parts = split(bus_id.substr(0, bus_id.find('.')), ':');
  if (parts.size() != 3) return "";
  const auto number = [&](std::size_t part) { return parse_integer(parts[part], 16).value_or(0); };
  return pci_address(number(0), number(1), number(2));
}

class LoadedRuntime : public Runtime {
 public:
  explicit LoadedRuntime(const Strings& files) : library_(Library::open(files)) {
    if (!library_) throw RuntimeFailure{files.front() + " cannot be loaded"};
  }

 protected:
  const Library& library() const { return *library_; }

  template <class Signature, class... Args>
  void must(Symbol<Signature> symbol, Args... args) const {
    const int status = library_->call(symbol, args...);
    if (status == 0) return;
    if (status == Library::missing_symbol)
      throw RuntimeFailure{fmt::format("{} lacks {}", library_->file(), symbol.name)};
    throw RuntimeFailure{fmt::format("{} gave {}", symbol.name, describe(status)), cause_of(status)};
  }

  static std::string named_status(const char* name, int status) {
    return name != nullptr ? fmt::format("{} ({})", name, status) : fmt::format("error {}", status);
  }

 private:
  virtual std::string describe(int status) const = 0;
  virtual Cause cause_of(int status) const = 0;

  std::shared_ptr<Library> library_;
};

class Cuda : public LoadedRuntime {
 public:
  Cuda() : LoadedRuntime({cuda::file}) {}

  std::vector<RuntimeDevice> start() override {
    int count = 0;
    must(cuda::init, 0);
    must(cuda::count, &count);
    std::vector<RuntimeDevice> devices;
    for (int number = 0; number < count; ++number) {
      std::array<char, 65> bus_id{};
      must(cuda::pci, bus_id.data(), bus_id.size() - 1, handle_of(number));
      RuntimeDevice& device = devices.emplace_back(RuntimeDevice{.pci = address_of_card(bus_id.data())});
      if (cuda::Uuid uuid{}; library().ok(cuda::uuid, &uuid, handle_of(number))) {
        for (const unsigned char byte : uuid.bytes) device.uuid += fmt::format("{:02x}", byte);
      }
    }
    return devices;
  }

  std::string name() const override {
    int version = 0;
    if (!library().ok(cuda::version, &version)) return "CUDA";
    return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  }

  void copy_there_and_back(int device, std::size_t size, std::span<const char> bytes,
                           std::span<char> back) override {
    Handle context = nullptr;
    cuda::Address memory = 0;
    must(cuda::retain_context, &context, handle_of(device));
    must(cuda::set_context, context);
    must(cuda::allocate, &memory, size);
    must(cuda::copy_in, memory, bytes.data(), bytes.size());
    must(cuda::copy_out, back.data(), memory, back.size());
  }

 private:
  int handle_of(int number) const {
    int handle = 0;
    must(cuda::device, &handle, number);
    return handle;
  }

  std::string describe(int status) const override {
    const char* name = nullptr;
    library().call(cuda::error_name, status, &name);
    return named_status(name, status);
  }

  /// This library is part of the driver, so a suite brings another only to replace a stub or a mismatch.
  Cause cause_of(int status) const override {
    switch (status) {
      case cuda::out_of_memory:
      case cuda::device_unavailable:
        return Cause::busy;
      case cuda::no_device:
        return Cause::no_device;
      case cuda::stub_library:
      case cuda::driver_mismatch:
      case cuda::compatibility_unsupported:
        return Cause::other;
      default:
        return Cause::driver;
    }
  }
};

class Hip : public LoadedRuntime {
 public:
  Hip() : LoadedRuntime(hip_files()) {}

  std::vector<RuntimeDevice> start() override {
    int count = 0;
    must(hip::init, 0);
    must(hip::count, &count);
    std::vector<RuntimeDevice> devices;
    for (int number = 0; number < count; ++number) {
      std::array<char, 65> bus_id{};
      must(hip::pci, bus_id.data(), bus_id.size() - 1, number);
      devices.push_back({.pci = address_of_card(bus_id.data())});
    }
    return devices;
  }

  std::string name() const override {
    int version = 0;
    if (!library().ok(hip::version, &version)) return "HIP";
    return fmt::format("HIP {}.{}", version / 10'000'000, version / 100'000 % 100);
  }

  void copy_there_and_back(int device, std::size_t size, std::span<const char> bytes,
                           std::span<char> back) override {
    void* memory = nullptr;
    must(hip::set_device, device);
    must(hip::allocate, &memory, size);
    must(hip::copy, memory, bytes.data(), bytes.size(), hip::to_device);
    must(hip::copy, back.data(), memory, back.size(), hip::to_host);
  }

 private:
  std::string describe(int status) const override {
    const auto name_of_status = library().function_for(hip::error_name);
    return named_status(name_of_status != nullptr ? name_of_status(status) : nullptr, status);
  }

  Cause cause_of(int status) const override {
    return status == hip::out_of_memory ? Cause::busy : Cause::other;
  }
};

class LevelZero : public LoadedRuntime {
 public:
  LevelZero() : LoadedRuntime({ze::file}) {}

  std::vector<RuntimeDevice> start() override {
    must(ze::init, ze::gpus_only);
    std::vector<RuntimeDevice> devices;
    for (Handle driver : library().handles(ze::drivers)) {
      for (Handle device : library().handles(ze::devices, driver)) {
        handles_.emplace_back(driver, device);
        ze::Pci pci;
        const bool known = library().ok(ze::pci, device, &pci);
        devices.push_back({.pci = known ? pci_address(pci.domain, pci.bus, pci.device) : ""});
      }
    }
    return devices;
  }

  std::string name() const override { return "Level Zero"; }

  void copy_there_and_back(int device, std::size_t size, std::span<const char> bytes,
                           std::span<char> back) override {
    constexpr std::size_t alignment = 64;
    const auto [driver, handle] = handles_.at(device);
    const ze::ContextOptions context_options;
    const ze::MemoryOptions memory_options;
    const ze::QueueOptions queue_options;
    Handle context = nullptr;
    Handle list = nullptr;
    void* memory = nullptr;
    must(ze::create_context, driver, &context_options, &context);
    must(ze::allocate, context, &memory_options, size, alignment, handle, &memory);
    must(ze::create_list, context, handle, &queue_options, &list);
    must(ze::copy, list, memory, bytes.data(), bytes.size(), nullptr, 0, nullptr);
    must(ze::copy, list, back.data(), memory, back.size(), nullptr, 0, nullptr);
  }

 private:
  std::string describe(int status) const override { return fmt::format("error {:#x}", status); }
  Cause cause_of(int status) const override {
    return status == ze::out_of_memory ? Cause::busy : Cause::other;
  }

  std::vector<std::pair<Handle, Handle>> handles_;  ///< The driver and the device.
};

}  // namespace

std::unique_ptr<Runtime> Runtime::load(Vendor vendor) {
  switch (vendor) {
    case Vendor::amd:
      return std::make_unique<Hip>();
    case Vendor::nvidia:
      return std::make_unique<Cuda>();
    case Vendor::intel:
      return std::make_unique<LevelZero>();
    case Vendor::aws:
      break;
  }
  throw RuntimeFailure{"coord cannot try Neuron's runtime"};
}

}  // namespace coord::devices
