#include "coordinator/store/history/timeline.hpp"

#include <algorithm>

#include "coordinator/store/history/findings.hpp"

namespace coord::store {
namespace {

bool is_named(const std::string& id, const std::string& variant, std::string_view name) {
  if (!variant.empty() && name.ends_with("@" + variant)) name.remove_suffix(variant.size() + 1);
  if (!id.starts_with(name)) return false;
  const std::string_view rest = std::string_view(id).substr(name.size());
  return rest.empty() || rest.starts_with("::") || rest.starts_with('[');
}

std::string streak_line(const History& history, const std::string& arch, const Streak& streak) {
  std::string line = fmt::format("{:>11}{:>7}  {}", name_of(streak.verdict), streak.runs,
                                 describe_run(history.find_run(streak.first)));
  if (streak.last != streak.first) line += " to " + describe_run(history.find_run(streak.last));
  Strings places;
  if (!arch.empty()) places.push_back(arch);
  for (const auto& [node, count] : streak.nodes) places.push_back(fmt::format("{} ({})", node, count));
  return line + (places.empty() ? "" : ", on " + join(places, ", ")) + "\n";
}

}  // namespace

std::vector<Timeline> timelines_of(const History& history, const std::string& name) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, Streaks>> found;
  history.for_each_job([&](const JobKey& key, const JobHistory& job) {
    const auto add = [&](const std::string& id, const Outcomes& outcomes) {
      if (!outcomes.empty() && is_named(id, key.variant, name))
        outcomes.merge_into(found[{id, key.variant}][key.arch]);
    };
    if (!job.file_outcomes.earlier.empty()) add(key.file, job.file_outcomes);
    for (const TestHistory& test : job.tests) add(test.id, test.outcomes);
  });
  if (found.empty())
    throw Error("the history has no outcome of {}; give a test's id as `coord run` prints it", name);
  std::vector<Timeline> timelines;
  timelines.reserve(found.size());
  for (auto& [test, streaks] : found) timelines.push_back({test.first, test.second, std::move(streaks)});
  return timelines;
}

std::string timelines_as_text(const History& history, const std::vector<Timeline>& timelines) {
  Strings blocks;
  for (const Timeline& test : timelines) {
    const TestPast past = history.past_of(test.by_architecture);
    std::string block =
        fmt::format("{}\n  {}\n", Job{.variant = test.variant}.with_variant(test.id), describe_past(past));
    if (const std::string places = describe_failure_places(past); !places.empty())
      block += fmt::format("  where: {}\n", places);
    block += fmt::format("{:>11}{:>7}  when\n", "outcome", "runs");
    for (const auto& [arch, streaks] : test.by_architecture) {
      for (const Streak& streak : streaks) block += streak_line(history, arch, streak);
    }
    blocks.push_back(std::move(block));
  }
  return printable(join(blocks, "\n"));
}

std::string timelines_as_json(const History& history, const std::vector<Timeline>& timelines) {
  const auto test_json = [&](const Timeline& test) {
    Json json{{"id", test.id},
              {"variant", test.variant},
              {"past", past_as_json(history.past_of(test.by_architecture))},
              {"streaks", Json::array()}};
    for (const auto& [arch, streaks] : test.by_architecture) {
      for (const Streak& streak : streaks) {
        json["streaks"].push_back({{"arch", arch},
                                   {"outcome", name_of(streak.verdict)},
                                   {"runs", streak.runs},
                                   {"first", past_run_json(history.find_run(streak.first))},
                                   {"last", past_run_json(history.find_run(streak.last))},
                                   {"nodes", streak.nodes}});
      }
    }
    return json;
  };
  return pretty_json({{"format", 1}, {"tests", json_array(timelines, test_json)}});
}

}  // namespace coord::store
