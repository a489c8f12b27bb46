#include "coordinator/suite/explain.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/model/job_start.hpp"
#include "common/model/limits.hpp"
#include "coordinator/suite/skips/skips.hpp"
#include "coordinator/suite/suite.hpp"

namespace coord::suite {
namespace {

std::string explain_settings(const CandidateJob& candidate) {
  std::map<std::string, std::vector<const Setting*>> by_key;
  for (const Setting* setting : candidate.settings) by_key[setting->key].push_back(setting);
  std::string text;
  for (const auto& [key, settings] : by_key) {
    Strings origins;
    for (const Setting* setting : settings) origins.insert(origins.begin(), setting->origin);
    text += fmt::format("  {} = {}  ({})\n", key, settings.back()->shown, join(origins, ", over "));
  }
  return text;
}

std::string explain_selection(const Selection& selection) {
  std::string text;
  for (const TestFilter& filter : selection.all_of)
    text += fmt::format("  only {}\n", describe_filter(filter));
  for (const TestFilter& filter : selection.none_of)
    text += fmt::format("  without {}\n", describe_filter(filter));
  if (selection.piece)
    text +=
        fmt::format("  only piece {} of {}  (--shard)\n", selection.piece->number, selection.piece->count);
  return text;
}

std::string explain_skips(const Job& job, const std::vector<Skip>& skips) {
  std::map<std::string, std::vector<const Skip*>> by_origin;
  for (const std::uint32_t number : job.skips) by_origin[skips[number].origin].push_back(&skips[number]);
  std::string text;
  for (const auto& [origin, same] : by_origin) {
    const Skip& skip = *same.front();
    std::string what = fmt::format("what {} entries name", same.size());
    if (same.size() == 1) {
      what = skip.quarantine.value_or(skip.filter ? describe_filter(*skip.filter) : "the whole file");
      if (skip.when != Condition{}) what += " when " + describe_condition(skip.when);
      what += ": " + skip.reason;
    }
    text += fmt::format("  {} {}  ({})\n",
                        skip.quarantine ? "quarantines"
                        : skip.inverted ? "runs"
                                        : "skips",
                        what, origin);
  }
  return text;
}

int gpus_given(const Needs& stated, int present) {
  const Needs needs = settle_gpus(stated, present > 0);
  return needs.gpus == GpuCount::all ? present : std::clamp(present, needs.min_gpus, needs.max_gpus);
}

std::string explain_start(const Job& job, const fs::path& root, int gpus) {
  JobPlace place{.root = root, .tmp = "{tmp}", .junit = "{junit}", .gpus = gpus_given(job.needs, gpus)};
  // Any variable may be a secret, and this text ends up in logs.
  for (const auto& [name, value] : own_environment()) place.inherited[name] = "{env:" + name + "}";
  const JobStart start = job_start(job.launch, std::move(place));
  Strings words;
  for (const auto& [name, value] : start.changes) {
    if (value) words.push_back(name + "=" + shell_quote(*value));
  }
  words.push_back(shell_join(start.command));
  return fmt::format("  starts in {} as: {}\n", start.cwd.string(), join(words, " "));
}

std::string describe_gpus(const Needs& needs) {
  if (needs.gpus == GpuCount::all) return "all GPUs";
  if (needs.max_gpus == 0) return needs.gpus == GpuCount::range ? "no GPU" : "";
  if (needs.min_gpus == needs.max_gpus) return counted(needs.min_gpus, "GPU");
  if (needs.max_gpus == limits::slots_per_agent) return fmt::format("{} or more GPUs", needs.min_gpus);
  return fmt::format("{}-{} GPUs", needs.min_gpus, needs.max_gpus);
}

}  // namespace

std::string explain_candidate(const CandidateJob& candidate, const std::vector<Skip>& skips,
                              const fs::path& root, int gpus) {
  const Job& job = candidate.job;
  std::string text = job.label();
  if (candidate.part_rule != nullptr)
    text += fmt::format(", the tests set apart by {},", candidate.part_rule->origin);
  if (!candidate.selected()) return fmt::format("{} is left out: {}\n", text, candidate.left_out);
  return text + " is selected\n" + explain_settings(candidate) + explain_selection(job.launch.selection) +
         explain_skips(job, skips) + explain_start(job, root, gpus);
}

std::string describe_needs(const Job& job) {
  const Needs& needs = job.needs;
  Strings parts{needs.nodes > 1 ? counted(needs.nodes, "node") : "", describe_gpus(needs)};
  if (needs.gpu_percent > 0) parts.push_back(fmt::format("{}% of a GPU", needs.gpu_percent));
  if (needs.cpu_slots > 1) parts.push_back(counted(needs.cpu_slots, "processor"));
  if (needs.gpu_memory) parts.push_back(format_bytes(*needs.gpu_memory) + " of GPU memory");
  if (needs.exclusive != Exclusive::no)
    parts.emplace_back(needs.whole_run                     ? "whole run"
                       : needs.exclusive == Exclusive::gpu ? "unshared GPU"
                                                           : "whole node");
  for (const std::string& lock : needs.locks) parts.push_back("lock " + lock);
  for (const std::string& lock : needs.run_locks) parts.push_back("run lock " + lock);
  if (!job.after.empty()) parts.push_back("after " + counted(job.after.size(), "test"));
  if (job.isolate == Isolate::test) parts.emplace_back("a process per test");
  if (needs.when != Condition{}) parts.push_back("when " + describe_condition(needs.when));
  if (const auto& piece = job.launch.selection.piece)
    parts.push_back(fmt::format("piece {} of {}, {:.0f}% of its time", piece->number, piece->count,
                                100 * piece->fraction()));
  std::erase(parts, "");
  return join(parts, ", ");
}

}  // namespace coord::suite
