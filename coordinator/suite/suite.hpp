#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/model/estimate.hpp"
#include "common/model/job.hpp"
#include "coordinator/suite/config/options.hpp"

namespace coord::suite {

/// A test that was red in the last run. An `id` equal to `file` stands for the whole file.
struct Failure {
  std::string file;
  std::string variant;
  std::string id;
};

/// What a plan needs beyond coord.toml, the arguments and the suite's folder.
struct PlanInputs {
  Strings listed;         ///< An agent's answer to `paths_to_list()`.
  Strings architectures;  ///< Of the starting agents' GPUs, in any order and with repeats.
  std::vector<Failure> last_failures;
  /// What `--history` alone says of a job. Only `--shard` asks. May be empty.
  std::function<Estimate(const Job&)> shard_estimate;
};

struct Planning {
  Plan plan;
  Strings warnings;
};

struct Config;
struct Request;

/// A coord.toml and a command line, which together say what to run.
class Suite {
 public:
  /// `paths` are the command's operands, and `extra_args` stand after `--`. Throws an `Error` for all that
  /// can be found wrong without an agent.
  Suite(Config config, const SuiteOptions& options, const Strings& paths, const Strings& extra_args);
  Suite(Suite&&) noexcept;
  Suite& operator=(Suite&&) noexcept;
  ~Suite();

  /// The absolute folder that jobs name their files from.
  const fs::path& root() const;
  const Config& config() const { return *config_; }
  RunSetup setup() const;

  /// Set if an agent must list files through pytest. The paths are from the root; none means pytest's
  /// default.
  std::optional<Strings> paths_to_list() const;

  /// The suite's files, from the root, as far as they can be told before any agent has listed or built them.
  Strings expected_files() const;

  /// Jobs come in name order. Throws an `Error` for an include or a PATH that matches no listed file.
  Planning plan(const PlanInputs& inputs) const;

  /// Lines that say why a file is left out, or which rule set each of its values. `file` is from the current
  /// folder or from the root, or a `[[job]]`'s name.
  std::string explain(const std::string& file, const PlanInputs& inputs) const;

 private:
  std::unique_ptr<const Config> config_;
  std::unique_ptr<const Request> request_;
};

/// "2-4 GPUs, whole node, lock rendezvous". Empty for a job that asks for nothing special.
std::string describe_needs(const Job& job);

}  // namespace coord::suite
