#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

/// Finds the nodes and GPUs on which more failed than chance explains.
namespace coord::analysis {

struct FirstFailure {
  std::size_t pattern = 0;  ///< Equal for equal exceptions, wherever they were raised.
  bool passed_later = false;
  bool recurred_on_other_gpu = false;
  bool recurred_on_other_node = false;
};

/// The first tries that one process ran. Retries are no fair sample: they are all of tests that have failed.
struct ProcessOutcome {
  std::size_t file = 0;
  std::size_t kind = 0;  ///< Equal for work that could have gone to the same machines.
  std::string node;
  std::vector<int> gpus;
  std::size_t tests = 0;
  std::vector<FirstFailure> failures;
};

struct Suspect {
  std::string node;
  std::optional<int> gpu;
  std::string sign;                 ///< "tests failed", or whatever sets it apart more clearly.
  std::size_t files = 0;            ///< That ran on it.
  std::size_t failed_files = 0;     ///< Those that show the `sign`.
  std::size_t files_elsewhere = 0;  ///< A file counts once for each other GPU, or node, that ran it.
  std::size_t failed_files_elsewhere = 0;

  /// "node-3, GPU 2" or "node-3".
  std::string name() const;
  /// "tests failed in 9 of its 10 files, and in 2 of 70 elsewhere".
  std::string evidence() const;
  bool covers(const std::string& on_node, const std::vector<int>& on_gpus) const;
};

/// The clearest first. Where failures do not depend on the machine, under 1% of runs have any.
std::vector<Suspect> suspects_among(std::vector<ProcessOutcome> processes);

}  // namespace coord::analysis
