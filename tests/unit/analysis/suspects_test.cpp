// Seeded runs, with and without a sick machine. COORD_TEST_SEEDS sets how many there are of each kind.
#include "coordinator/analysis/suspects.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace coord::analysis {
namespace {

/// The share of a sick machine's tests that fail.
struct Sickness {
  double rate = 0;
  bool whole_node = false;
};

/// A cluster of 4 to 32 GPUs with 12 files for each. Their sizes spread over three orders of magnitude, and
/// the largest go first to whichever GPU is free. Tests fail singly, as whole files, or both.
class SeededRun {
 public:
  SeededRun(int seed, Sickness sickness) : random_(seed), sickness_(sickness) {
    nodes_ = sickness.whole_node ? pick({2, 4}) : pick({1, 2, 4});
    gpus_per_node_ = pick({4, 8});
    sick_ = static_cast<int>(random_() % (nodes_ * gpus_per_node_));
    test_rate_ = pick({0.0, 0.0002, 0.002, 0.01});
    broken_rate_ = pick({0.0, 0.02, 0.1});
    retries_ = pick({false, true});
    busy_.resize(nodes_ * gpus_per_node_);

    std::vector<std::size_t> sizes(12 * busy_.size());
    for (std::size_t& size : sizes) size = static_cast<std::size_t>(std::pow(600, uniform()));
    std::ranges::sort(sizes, std::greater{});
    for (std::size_t file = 0; file < sizes.size(); ++file) run_file(file, sizes[file]);
  }

  std::string sick_name() const {
    return Suspect{.node = node_of(sick_),
                   .gpu = sickness_.whole_node ? std::nullopt : std::optional(sick_ % gpus_per_node_)}
        .name();
  }

  std::vector<ProcessOutcome> processes;

 private:
  double uniform() { return static_cast<double>(random_()) / std::mt19937::max(); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  std::string node_of(int gpu) const { return fmt::format("node-{}", gpu / gpus_per_node_); }

  void run_file(std::size_t file, std::size_t tests) {
    const double broken_share = uniform() < broken_rate_ ? pick({0.05, 0.3, 1.0}) : 0;
    const std::size_t pattern = random_() % 5;
    const std::size_t parts = tests > 200 ? pick({1, 2, 3}) : 1;
    for (std::size_t part = 0; part < parts; ++part) {
      const auto gpu = static_cast<int>(std::ranges::min_element(busy_) - busy_.begin());
      ProcessOutcome process{
          .file = file, .node = node_of(gpu), .gpus = {gpu % gpus_per_node_}, .tests = tests / parts};
      busy_[gpu] += 30 + static_cast<double>(process.tests) * (0.2 + uniform());
      const bool sick = sickness_.whole_node ? process.node == node_of(sick_) : gpu == sick_;
      for (std::size_t test = 0; test < process.tests; ++test) {
        if (broken_share > 0 && uniform() < broken_share) {
          process.failures.push_back({pattern, false, retries_, retries_ && nodes_ > 1});
        } else if (uniform() < test_rate_ + (sick ? sickness_.rate : 0)) {
          // A sick machine's errors look like any others.
          process.failures.push_back({.pattern = random_() % 5, .passed_later = retries_});
        }
      }
      processes.push_back(std::move(process));
    }
  }

  std::mt19937 random_;
  Sickness sickness_;
  int nodes_ = 1;
  int gpus_per_node_ = 1;
  int sick_ = 0;
  double test_rate_ = 0;
  double broken_rate_ = 0;
  bool retries_ = false;
  std::vector<double> busy_;
};

/// Of the seeded runs, the share in which the sick machine is named, and that in which another is.
std::pair<double, double> shares_named(Sickness sickness) {
  const int seeds = static_cast<int>(parse_integer(env_value("COORD_TEST_SEEDS").value_or("")).value_or(200));
  double rightly = 0;
  double wrongly = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    const SeededRun run(seed, sickness);
    const std::vector<Suspect> suspects = suspects_among(run.processes);
    const auto is_sick = [&](const Suspect& one) {
      return sickness.rate > 0 && one.name() == run.sick_name();
    };
    rightly += std::ranges::any_of(suspects, is_sick) ? 1 : 0;
    wrongly += std::ranges::all_of(suspects, is_sick) ? 0 : 1;
  }
  fmt::print(
      "{} runs in which {:.0f}% more tests fail on one {}: it is named in {:.2f}%, another in {:.2f}%\n",
      seeds, 100 * sickness.rate, sickness.whole_node ? "node" : "GPU", 100 * rightly / seeds,
      100 * wrongly / seeds);
  return {rightly / seeds, wrongly / seeds};
}

TEST(Suspects, AreRareWhereTestsFailAtRandom) { EXPECT_LT(shares_named({}).second, 0.01); }

TEST(Suspects, IncludeASickGpu) {
  for (const double rate : {0.2, 1.0}) {
    const auto [rightly, wrongly] = shares_named({.rate = rate});
    EXPECT_GT(rightly, 0.95);
    EXPECT_LT(wrongly, 0.02);
  }
}

TEST(Suspects, IncludeASickNodeAndNotItsGpus) {
  EXPECT_GT(shares_named({.rate = 0.5, .whole_node = true}).first, 0.95);
}

TEST(Suspects, AreNotMadeByOneBrokenFileNorByWorkThatOnlyOneMachineCanDo) {
  std::vector<ProcessOutcome> healthy;
  for (std::size_t file = 0; file < 80; ++file)
    healthy.push_back({.file = file, .node = fmt::format("node-{}", file % 4), .gpus = {0}, .tests = 10});
  const auto with_failures = [&](bool one_file, std::size_t kind) {
    std::vector<ProcessOutcome> processes = healthy;
    for (std::size_t i = 0; i < 30; ++i)
      processes.push_back({one_file ? 80 : 80 + i, kind, "node-0", {0}, 10, std::vector<FirstFailure>(10)});
    return suspects_among(processes).size();
  };
  EXPECT_EQ(with_failures(false, 0), 1);
  EXPECT_EQ(with_failures(true, 0), 0);
  EXPECT_EQ(with_failures(false, 1), 0);
}

}  // namespace
}  // namespace coord::analysis
