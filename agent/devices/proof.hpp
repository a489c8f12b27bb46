#pragma once

#include <map>
#include <set>

#include "agent/devices/machine.hpp"
#include "agent/devices/probe.hpp"

namespace coord::devices {

/// Whether a worker with the lease of one GPU can use that GPU, and sees no other.
struct Proof {
  enum class Verdict {
    passed,
    unchecked,    ///< The runtime is missing or unusable. The suite may well bring its own.
    busy,         ///< Someone else has the GPU, so it has to be tried later.
    faulty,       ///< The GPU, or the driver, does not work.
    masks_wrong,  ///< It works, but not in the way that coord gives it to a worker.
  };

  Verdict verdict = Verdict::unchecked;
  std::string reason;   ///< Empty if it passed.
  std::string runtime;  ///< "CUDA 12.4", if that started.
};

using Proofs = std::map<int, Proof>;

/// Tries GPUs with probes, and tells whose fault a failure is. For one thread at a time.
class Prover {
 public:
  /// `env` is what workers inherit. Once `stop_fd` is readable, calls return at once, with no true result.
  Prover(const Machine& machine, Environment env, int stop_fd)
      : machine_(machine), env_(std::move(env)), stop_fd_(stop_fd) {}

  /// All at once. Throws an `Error` if no process can be started.
  Proofs prove(const std::vector<int>& devices);

  /// Starts a probe of this vendor's runtime with the masks of a worker that holds `lease`.
  std::unique_ptr<Probe> start_probe(Vendor vendor, const Lease& lease, std::size_t bytes,
                                     Seconds limit) const;
  /// For a probe that is not simply tried again.
  Seconds long_limit() const;

 private:
  using Probes = std::map<int, std::unique_ptr<Probe>>;
  using Reports = std::map<int, ProbeReport>;

  const Gpu& gpu(int device) const;
  Reports try_leases(const std::vector<int>& devices, Seconds limit) const;
  Reports try_without_masks(const std::vector<int>& devices) const;
  Reports gather(const Probes& probes) const;
  Proof judge(int device, const ProbeReport& masked, const ProbeReport& unmasked) const;

  const Machine& machine_;
  Environment env_;
  int stop_fd_;
  std::set<Vendor> working_runtimes_;
};

}  // namespace coord::devices
