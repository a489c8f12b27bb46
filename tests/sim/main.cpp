// simulate FIRST_SEED COUNT [--ordered|--shared] [--plant|--elastic|--groups]

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "tests/sim/shared_world.hpp"
#include "tests/sim/world.hpp"

namespace {

using namespace coord;

/// Shows that the seeds reach the paths they are meant to test.
void count_paths(const std::vector<Event>& journal, std::map<std::string, long>& counts) {
  bool adopting = false;
  AttemptId next_attempt = 0;
  std::map<AttemptId, std::size_t> list_sizes;
  std::set<JobId> assigned_jobs;
  for (const Event& event : journal) {
    std::visit(Overloaded{
                   [&](const event::AttemptStarted& started) {
                     ++counts["attempts: " + std::string(name_of(started.purpose))];
                     if (!started.peers.empty()) ++counts["attempts on several nodes"];
                   },
                   [&](const event::RunResumed&) {
                     ++counts["resumed runs"];
                     adopting = true;
                   },
                   [&](const event::AttemptAssigned& assigned) {
                     adopting = adopting && assigned.attempt < next_attempt;
                     next_attempt = std::max(next_attempt, assigned.attempt + 1);
                     const std::size_t before =
                         std::exchange(list_sizes[assigned.attempt], assigned.tests.size());
                     if (before > 0 && assigned.tests.size() > before) ++counts["further parts"];
                     assigned_jobs.insert(assigned.job);
                   },
                   [&](const event::TestEnded&) {
                     if (adopting) ++counts["adopted results"];
                   },
                   [&](const event::ExitJudged& exit) {
                     if (exit.state == event::ExitState::unseen) ++counts["unseen exits"];
                   },
                   [&](const event::Reported& reported) {
                     ++counts[is_red(reported.result.outcome) ? "reported errors" : "other reports"];
                   },
                   [&](const event::AttemptEnded& ended) {
                     if (ended.sharing && ended.sharing->had_neighbours) ++counts["attempts with neighbours"];
                     if (ended.sharing && ended.sharing->runs_again) ++counts["attempts to repeat alone"];
                   },
                   [&](const event::JobEnded& ended) {
                     if (!assigned_jobs.contains(ended.job)) ++counts["jobs that needed no process"];
                   },
                   [&](const event::JobRestarted&) { ++counts["jobs moved to GPUs"]; },
                   [&](const event::Warning& warning) {
                     if (contains(warning.text, "was reset")) ++counts["GPU resets"];
                     if (contains(warning.text, "was given back")) ++counts["nodes given back"];
                   },
                   [&](const event::Fault& fault) { ++counts[fault.device ? "sick GPUs" : "lost nodes"]; },
                   [](const auto&) {},
               },
               event);
  }
}

void print_journal(const std::vector<Event>& journal) {
  for (const Event& event : journal) {
    fmt::print(
        "{}\n",
        std::visit(Overloaded{
                       [](const event::RunResumed&) { return std::string("resumed"); },
                       [](const event::Planned&) { return std::string("planned"); },
                       [](const event::NodeJoined& e) {
                         return fmt::format("{:.2f}s: node {} is {}, with {}", e.at.count(), e.node,
                                            e.offer.name, counted(e.offer.devices.size(), "GPU"));
                       },
                       [](const event::AttemptStarted& e) {
                         return fmt::format("attempt {}: {} of f{} on node {}, {}", e.attempt,
                                            name_of(e.purpose), e.job, e.node, describe_lease(e.lease));
                       },
                       [](const event::AttemptAssigned& e) {
                         return fmt::format("attempt {} is for {} of f{} on node {}, in role {}: {} [{}]{}",
                                            e.attempt, name_of(e.purpose), e.job, e.node, e.role.index(),
                                            fmt::join(e.tests, ","), fmt::join(e.lead_in, ","),
                                            e.gpu_failed ? ", and its GPU failed" : "");
                       },
                       [](const event::Reported& e) {
                         return fmt::format("  attempt {} reports {}: {}", e.attempt, e.test.id,
                                            name_of(e.result.outcome));
                       },
                       [](const event::ExitJudged& e) {
                         return fmt::format("  f{}: the exit of attempt {} is in state {}", e.job, e.attempt,
                                            static_cast<int>(e.state));
                       },
                       [](const event::TestReopened& e) {
                         return fmt::format("  f{} case {} is open again", e.job, e.test);
                       },
                       [](const event::JobRestarted& e) { return fmt::format("f{} starts again", e.job); },
                       [](const event::NodeLeft& e) {
                         return fmt::format("{:.2f}s: node {} left", e.at.count(), e.node);
                       },
                       [](const event::Warning& e) { return "warning: " + e.text; },
                       [](const event::CasesAdded& e) {
                         return fmt::format("  f{} gets {}", e.job, counted(e.cases.size(), "case"));
                       },
                       [](const event::TestEnded& e) {
                         return fmt::format("  f{} case {} in attempt {}: {} {} {}{}", e.job, e.test,
                                            e.attempt ? std::to_string(*e.attempt) : "none",
                                            name_of(e.result.outcome), e.result.type, e.result.message,
                                            e.will_rerun ? "(to rerun)" : "");
                       },
                       [](const event::AttemptEnded& e) {
                         return fmt::format("attempt {} {}", e.attempt,
                                            e.interrupted ? "was interrupted" : "ended");
                       },
                       [](const event::JobEnded& e) { return fmt::format("f{} ended", e.job); },
                       [](const event::Fault& e) { return e.node + ": " + e.text; },
                       [&](const auto&) { return fmt::format("event of kind {}", event.index()); },
                   },
                   event));
  }
}

/// Throws as `play` does.
void play_shared(std::uint64_t seed, bool plant, bool shows_failure, std::map<std::string, long>& counts) {
  sim::SharedWorld world(seed, plant ? sim::Bug::forgets_priority : sim::Bug::none);
  try {
    world.play();
  } catch (const std::exception&) {
    for (const auto& [run, journal] : world.journals()) {
      if (!shows_failure) break;
      fmt::print("== {}\n", run);
      print_journal(journal);
    }
    throw;
  }
  for (const auto& [run, journal] : world.journals()) {
    ++counts["runs"];
    count_paths(journal, counts);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Strings words(argv, argv + argc);
  const auto first = argc > 2 ? parse_integer(words[1]) : std::nullopt;
  const auto count = argc > 2 ? parse_integer(words[2]) : std::nullopt;
  const bool plant = words.back() == "--plant";
  if (!first || !count) {
    fmt::print(stderr,
               "usage: simulate FIRST_SEED COUNT [--ordered|--shared] [--plant|--elastic|--groups]\n");
    return 2;
  }

  std::map<std::string, long> paths;
  for (std::int64_t seed = *first; seed < *first + *count; ++seed) {
    sim::World world(seed, plant ? sim::Bug::forgets_settled_tests : sim::Bug::none);
    if (words.back() == "--elastic") world.make_elastic();
    if (words.back() == "--groups") world.add_groups();
    if (std::ranges::count(words, "--ordered") > 0) world.add_ordered_jobs();
    try {
      if (std::ranges::count(words, "--shared") > 0) {
        play_shared(seed, plant, *count == 1, paths);
        continue;
      }
      world.play();
      count_paths(world.journal(), paths);
    } catch (const std::exception& error) {
      if (*count == 1) print_journal(world.journal());
      fmt::print("seed {}: {}\nReplay it with: {} {} 1{}\n", seed, error.what(), words[0], seed,
                 argc > 3 ? " " + join({words.begin() + 3, words.end()}, " ") : "");
      return 1;
    }
  }
  fmt::print("{} seeds passed\n", *count);
  for (const auto& [path, times] : paths) fmt::print("{:>10} {}\n", times, path);
  return 0;
}
