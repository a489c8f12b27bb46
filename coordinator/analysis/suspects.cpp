// The tests of a broken file fail together on whichever GPU it was sent to, so the evidence is counted in
// files. Each sign of trouble marks some files, and Fisher's exact test says whether one machine has too many
// of them. The chance of a false alarm is divided among all signs and machines.
#include "coordinator/analysis/suspects.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <fmt/core.h>

namespace coord::analysis {
namespace {

constexpr double false_alarms_by_counts = 0.006;
constexpr double false_alarms_by_patterns = 0.003;
constexpr std::size_t fewest_files = 3;
constexpr std::size_t most_suspects = 16;

/// Larger files fail more often, but not in proportion. A machine's due share is the largest that it has
/// when a file weighs as much as its tests, up to any of these.
constexpr std::array<double, 6> weight_limits{1, 8, 64, 512, 4096, 1e18};
using Weights = std::array<double, weight_limits.size()>;

enum class Level { gpu, node };

/// What one file did on one machine.
struct Visit {
  std::size_t machine = 0;
  std::size_t kind = 0;
  std::size_t tests = 0;
  std::size_t failures = 0;
  bool has_flaky = false;
  bool may_be_machine = false;  ///< Not all of its failures recurred elsewhere.
  std::set<std::size_t> patterns;
};

/// The visits that show one sign of trouble.
using Marked = std::vector<std::size_t>;
/// With their descriptions. Signs that mark the same visits count as one.
using Signs = std::map<Marked, const char*>;

double log_choose(double n, double k) {
  int sign = 0;
  return ::lgamma_r(n + 1, &sign) - ::lgamma_r(k + 1, &sign) - ::lgamma_r(n - k + 1, &sign);
}

/// The chance that `drawn` of `all` items include `least` or more of the `marked` ones.
double hypergeometric_tail(std::size_t all, std::size_t marked, std::size_t drawn, std::size_t least) {
  if (least * all <= marked * drawn) return 1;
  double chance = 0;
  for (std::size_t hits = least; hits <= std::min(marked, drawn); ++hits) {
    chance +=
        std::exp(log_choose(marked, hits) + log_choose(all - marked, drawn - hits) - log_choose(all, drawn));
  }
  return chance;
}

/// The machines of one level, side by side.
class Comparison {
 public:
  Comparison(const std::vector<ProcessOutcome>& processes, Level level) : level_(level) {
    for (const ProcessOutcome& process : processes) {
      if (level == Level::node) {
        add(process, std::nullopt);
      } else {
        for (const int gpu : process.gpus) add(process, gpu);
      }
    }
    for (const Visit& visit : visits_) {
      for (std::size_t i = 0; i < weight_limits.size(); ++i) {
        const double weight = std::min<double>(visit.tests, weight_limits.at(i));
        kind_weights_[visit.kind].at(i) += weight;
        machine_weights_[{visit.kind, visit.machine}].at(i) += weight;
      }
    }
  }

  std::size_t machine_count() const { return machines_.size() > 1 ? machines_.size() : 0; }

  /// The least likely machine, and its chance as a multiple of what would be enough to name one alone.
  std::pair<double, Suspect> least_likely() const {
    std::pair<double, Suspect> least{1e18, {}};
    const auto weigh = [&](const Signs& signs, double false_alarms) {
      for (const auto& [marked, sign] : signs) {
        const auto [chance, machine] = least_likely(marked);
        const double multiple = chance * signs.size() / false_alarms;
        if (multiple < least.first) least = {multiple, describe(machine, marked, sign)};
      }
    };
    weigh(signs_by_counts(), false_alarms_by_counts);
    weigh(signs_by_patterns(), false_alarms_by_patterns);
    return least;
  }

 private:
  void add(const ProcessOutcome& process, std::optional<int> gpu) {
    const auto [machine, is_new_machine] =
        machine_numbers_.try_emplace({process.node, gpu}, machines_.size());
    if (is_new_machine) machines_.push_back({.node = process.node, .gpu = gpu});
    const auto [number, is_new] =
        visit_numbers_.try_emplace({process.file, process.kind, machine->second}, visits_.size());
    if (is_new) visits_.push_back({.machine = machine->second, .kind = process.kind});
    Visit& visit = visits_[number->second];
    visit.tests += process.tests;
    visit.failures += process.failures.size();
    for (const FirstFailure& failure : process.failures) {
      visit.has_flaky |= failure.passed_later;
      visit.may_be_machine |=
          !(level_ == Level::node ? failure.recurred_on_other_node : failure.recurred_on_other_gpu);
      visit.patterns.insert(failure.pattern);
    }
  }

  /// Where nearly every file has some failure, only the larger shares tell.
  Signs signs_by_counts() const {
    std::array<Marked, 4> signs;
    for (std::size_t number = 0; number < visits_.size(); ++number) {
      const Visit& visit = visits_[number];
      if (visit.failures > 0) signs[0].push_back(number);
      if (visit.failures > 1 && visit.failures * 20 >= visit.tests) signs[1].push_back(number);
      if (visit.failures > 1 && visit.failures * 4 >= visit.tests) signs[2].push_back(number);
      if (visit.has_flaky) signs[3].push_back(number);
    }
    Signs distinct{{signs[0], "tests failed"},
                   {signs[1], "a twentieth of the tests or more failed"},
                   {signs[2], "a quarter of the tests or more failed"},
                   {signs[3], "tests were flaky"}};
    std::erase_if(distinct, [](const auto& sign) { return sign.first.size() < fewest_files; });
    return distinct;
  }

  Signs signs_by_patterns() const {
    std::map<std::size_t, Marked> signs;
    for (std::size_t number = 0; number < visits_.size(); ++number) {
      for (const std::size_t pattern : visits_[number].patterns) signs[pattern].push_back(number);
    }
    Signs distinct;
    for (auto& [pattern, marked] : signs) {
      if (marked.size() >= fewest_files) distinct.emplace(std::move(marked), "the same error came");
    }
    return distinct;
  }

  std::pair<double, std::size_t> least_likely(const Marked& marked) const {
    std::map<std::size_t, std::size_t> by_kind;
    std::map<std::size_t, std::size_t> by_machine;
    for (const std::size_t number : marked) {
      ++by_kind[visits_[number].kind];
      if (visits_[number].may_be_machine) ++by_machine[visits_[number].machine];
    }
    double all = 0;
    for (const auto& [kind, count] : by_kind) all += kind_weights_.at(kind).front();

    std::pair<double, std::size_t> least{1, 0};
    for (const auto& [machine, hits] : by_machine) {
      if (hits < fewest_files) continue;
      double due = 0;
      for (const auto& [kind, count] : by_kind) due += count * share_of(machine, kind);
      const double drawn = std::clamp<double>(std::ceil(all * due / marked.size() - 1e-6), hits, all);
      least = std::min(least, {hypergeometric_tail(all, marked.size(), drawn, hits), machine});
    }
    return least;
  }

  double share_of(std::size_t machine, std::size_t kind) const {
    const auto own = machine_weights_.find({kind, machine});
    if (own == machine_weights_.end()) return 0;
    double share = 0;
    for (std::size_t i = 0; i < weight_limits.size(); ++i)
      share = std::max(share, own->second.at(i) / kind_weights_.at(kind).at(i));
    return share;
  }

  Suspect describe(std::size_t machine, const Marked& marked, const char* sign) const {
    Suspect suspect = machines_.at(machine);
    suspect.sign = sign;
    for (const Visit& visit : visits_) ++(visit.machine == machine ? suspect.files : suspect.files_elsewhere);
    for (const std::size_t number : marked)
      ++(visits_[number].machine == machine ? suspect.failed_files : suspect.failed_files_elsewhere);
    return suspect;
  }

  Level level_;
  std::vector<Suspect> machines_;
  std::vector<Visit> visits_;
  std::map<std::pair<std::string, std::optional<int>>, std::size_t> machine_numbers_;
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::size_t> visit_numbers_;
  std::map<std::size_t, Weights> kind_weights_;
  std::map<std::pair<std::size_t, std::size_t>, Weights> machine_weights_;
};

std::optional<Suspect> clearest_suspect(const std::vector<ProcessOutcome>& processes) {
  const std::array levels{Comparison(processes, Level::gpu), Comparison(processes, Level::node)};
  const std::size_t machines = levels[0].machine_count() + levels[1].machine_count();
  std::optional<Suspect> clearest;
  double least = 1;
  for (const Comparison& level : levels) {
    if (level.machine_count() == 0) continue;
    auto [chance, suspect] = level.least_likely();
    if (chance * machines >= least) continue;
    least = chance * machines;
    clearest = std::move(suspect);
  }
  return clearest;
}

}  // namespace

std::string Suspect::name() const { return gpu ? fmt::format("{}, GPU {}", node, *gpu) : node; }

std::string Suspect::evidence() const {
  return fmt::format("{} in {} of its {} files, and in {} of {} elsewhere", sign, failed_files, files,
                     failed_files_elsewhere, files_elsewhere);
}

bool Suspect::covers(const std::string& on_node, const std::vector<int>& on_gpus) const {
  return on_node == node && (!gpu || std::ranges::find(on_gpus, *gpu) != on_gpus.end());
}

std::vector<Suspect> suspects_among(std::vector<ProcessOutcome> processes) {
  std::erase_if(processes, [](const ProcessOutcome& process) { return process.tests == 0; });
  std::vector<Suspect> suspects;
  while (suspects.size() < most_suspects) {
    const std::optional<Suspect> suspect = clearest_suspect(processes);
    if (!suspect) break;
    // A sick GPU would otherwise incriminate its node.
    std::erase_if(processes,
                  [&](const ProcessOutcome& process) { return suspect->covers(process.node, process.gpus); });
    suspects.push_back(*suspect);
  }
  return suspects;
}

}  // namespace coord::analysis
