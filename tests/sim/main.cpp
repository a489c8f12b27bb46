// simulate FIRST_SEED COUNT [--ordered|--shared] [--elastic|--groups] [--plant|--reach]

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "tests/sim/shared_world.hpp"
#include "tests/sim/world.hpp"

namespace {

using namespace coord;

struct Options {
  bool ordered = false;
  bool shared = false;
  bool elastic = false;
  bool groups = false;
  bool plant = false;
  bool reach = false;  ///< Fail unless the seeds reach all `paths_to_reach`.
};

Options options_in(const Strings& words) {
  const auto has = [&](const char* flag) { return std::ranges::count(words, flag) > 0; };
  return {.ordered = has("--ordered"),
          .shared = has("--shared"),
          .elastic = has("--elastic"),
          .groups = has("--groups"),
          .plant = has("--plant"),
          .reach = has("--reach")};
}

/// The seeds would pass just as well if a change to the stories kept them from these paths.
Strings paths_to_reach(const Options& options) {
  Strings paths{"attempts: behind",
                "attempts: repeat",
                "attempts: rest",
                "attempts: retry",
                "attempts: steal",
                "attempts with neighbours",
                "attempts to repeat alone",
                "further parts",
                "jobs that needed no process",
                "reported errors",
                "unseen exits",
                "unseen teardowns",
                "GPU resets",
                "lost nodes",
                "resumed runs",
                "adopted results"};
  paths.emplace_back(options.shared ? "jobs moved to GPUs" : "sick GPUs");
  if (options.elastic) paths.emplace_back("nodes given back");
  if (options.groups) paths.emplace_back("attempts on several nodes");
  return paths;
}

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
                     if (exit.state == event::ExitState::unseen)
                       ++counts[exit.for_teardown ? "unseen teardowns" : "unseen exits"];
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
  const Options options = options_in(words);
  if (!first || !count) {
    fmt::print(
        stderr,
        "usage: simulate FIRST_SEED COUNT [--ordered|--shared] [--elastic|--groups] [--plant|--reach]\n");
    return 2;
  }

  std::map<std::string, long> paths;
  for (std::int64_t seed = *first; seed < *first + *count; ++seed) {
    sim::World world(seed, options.plant ? sim::Bug::forgets_settled_tests : sim::Bug::none);
    if (options.elastic) world.make_elastic();
    if (options.groups) world.add_groups();
    if (options.ordered) world.add_ordered_jobs();
    try {
      if (options.shared) {
        play_shared(seed, options.plant, *count == 1, paths);
        continue;
      }
      world.play();
      count_paths(world.journal(), paths);
    } catch (const std::exception& error) {
      if (*count == 1) print_journal(world.journal());
      Strings replay{words[0], std::to_string(seed), "1"};
      std::remove_copy(words.begin() + 3, words.end(), std::back_inserter(replay), "--reach");
      fmt::print("seed {}: {}\nReplay it with: {}\n", seed, error.what(), join(replay, " "));
      return 1;
    }
  }
  fmt::print("{} seeds passed\n", *count);
  for (const auto& [path, times] : paths) fmt::print("{:>10} {}\n", times, path);
  Strings missed = options.reach ? paths_to_reach(options) : Strings{};
  std::erase_if(missed, [&](const std::string& path) { return paths.contains(path); });
  if (missed.empty()) return 0;
  fmt::print("No seed reached: {}\n", join(missed, ", "));
  return 1;
}
