#include "coordinator/repro/target.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "common/cli/agent_options.hpp"
#include "coordinator/record/repro_options.hpp"
#include "coordinator/store/journal/journal.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/suite/selection/request.hpp"
#include "coordinator/suite/skips/skips.hpp"

namespace coord::repro {
namespace {

struct Match {
  JobId job = 0;
  std::string id;
  const CaseRecord* record = nullptr;
  bool exact = false;  ///< The label has the job's variant, if there is one.
};

/// A run prints files from the root, but a shell completes them from the current folder.
std::string label_from_root(const std::string& label, const fs::path& root) {
  std::error_code ignored;
  for (const std::size_t end : {label.find("::"), label.rfind('@')}) {
    const std::string file = label.substr(0, end);
    if (fs::path(file).is_relative() && !file.starts_with('.') && fs::exists(root / file, ignored)) break;
    if (fs::is_regular_file(file, ignored) && fs::is_directory(root, ignored))
      return suite::path_from_root(file, root) + label.substr(file.size());
  }
  return label;
}

/// The jobs that a label could belong to, judged by file and variant alone.
std::vector<Match> jobs_for(const Plan& plan, const std::string& label) {
  std::vector<Match> matches;
  for (JobId number = 0; number < plan.jobs.size(); ++number) {
    const Job& job = plan.jobs[number];
    const std::string suffix = job.with_variant("");
    const bool exact = label.ends_with(suffix);
    std::string id = label.substr(0, label.size() - (exact ? suffix.size() : 0));
    if (id == job.file() || id.starts_with(job.file() + "::"))
      matches.push_back({.job = number, .id = std::move(id), .exact = exact});
  }
  return matches;
}

template <class Predicate>
void prefer(std::vector<Match>& matches, Predicate preferred) {
  if (std::ranges::any_of(matches, preferred)) std::erase_if(matches, std::not_fn(preferred));
}

void refuse_several_variants(const Plan& plan, const std::vector<Match>& matches, const std::string& label) {
  Strings suffixes;
  for (const Match& match : matches) {
    const std::string suffix = plan.jobs[match.job].with_variant("");
    if (std::ranges::find(suffixes, suffix) == suffixes.end()) suffixes.push_back(suffix);
  }
  if (suffixes.size() > 1) throw Error("{} has several variants; add one of {}", label, join(suffixes, ", "));
}

/// The try to see again: the first red one, or else the last that ran.
const Try* telling_try(const CaseRecord& record) {
  const Try* chosen = nullptr;
  for (const Try& one : record.tries) {
    if (!one.attempt) continue;
    chosen = &one;
    if (is_red(one.result.outcome)) break;
  }
  return chosen;
}

/// The job whose processes ran the tests of this one.
JobId session_of(const Plan& plan, JobId job) {
  const auto session = std::ranges::find_if(
      plan.jobs, [&](const Job& each) { return each.joined && std::ranges::count(*each.joined, job) > 0; });
  return session == plan.jobs.end() ? job : static_cast<JobId>(session - plan.jobs.begin());
}

Strings ids_before(const RunRecord& run, const AttemptRecord& attempt, const std::string& id) {
  std::set<TestIndex> tests(attempt.tests.begin(), attempt.tests.end());
  tests.insert(attempt.lead_in.begin(), attempt.lead_in.end());
  const JobRecord& record = run.jobs[attempt.started.job];
  Strings ids;
  for (const TestIndex test : tests) {
    if (!record.is_collected(test)) continue;
    if (record.cases[test].test.id == id) break;
    ids.push_back(record.cases[test].test.id);
  }
  return ids;
}

Plan plan_of_process(Plan plan, JobId job) {
  std::vector<Job> jobs{plan.jobs[session_of(plan, job)]};
  for (const JobId other : jobs.front().joined.value_or(std::vector<JobId>{}))
    jobs.push_back(plan.jobs[other]);
  plan.jobs = std::move(jobs);
  return plan;
}

cli::Arguments offer_of(const event::RunStarted& started) {
  cli::Arguments offer = cli::only(device_rows(), started.arguments);
  for (const cli::Option& option : device_rows()) {
    if (!option.takes_path() || !offer.options.contains(option.name)) continue;
    for (std::string& path : offer.options[option.name].texts) path = fs::path(started.cwd) / path;
  }
  return offer;
}

std::optional<Target> find_in_runs(const Search& search, const std::string& label) {
  const Strings& profiles = search.profiles;
  std::vector<fs::path> folders;
  std::error_code no_runs;
  for (const auto& entry : fs::directory_iterator(search.state / "runs", no_runs))
    folders.push_back(entry.path());
  std::ranges::sort(folders, std::greater{});
  for (const fs::path& folder : folders) {
    RunRecord run;
    try {
      run = store::read_run(store::journal_in(folder));
    } catch (const Error&) {
      continue;  // One that never began, or of another format, must not hide the older ones.
    }
    if (!profiles.empty() && cli::parse<RunLocation>(run.started.arguments).profiles != profiles) continue;
    auto target = find_in_run(run, label);
    if (target && (target->failure || !search.wants_failure)) return target;
  }
  return std::nullopt;
}

/// For a line from the log of a run that was made elsewhere.
std::optional<Target> find_in_suite(const suite::Suite& suite, const std::string& given) {
  const std::string label = label_from_root(given, suite.root());
  const auto at = label.rfind('@');
  const std::string file = label.substr(0, std::min(label.find("::"), at));
  suite::PlanInputs inputs;
  if (fs::is_regular_file(suite.root() / file)) inputs.listed = {file};
  if (at != std::string::npos) inputs.architectures = {label.substr(at + 1)};

  const Plan plan = suite.plan(inputs).plan;
  std::vector<Match> matches = jobs_for(plan, label);
  prefer(matches, [&](const Match& match) { return match.id != label; });
  prefer(matches, [](const Match& match) { return match.exact; });
  if (matches.empty()) return std::nullopt;
  refuse_several_variants(plan, matches, label);
  if (matches.size() > 1)
    throw Error("rules set some tests of {} apart, and no run here tells which; `coord run` the test first",
                file);
  return Target{.id = matches.front().id,
                .job = plan.jobs[matches.front().job],
                .setup = suite.setup(),
                .source = "the suite's settings, as no run here has it",
                .plan = plan_of_process(plan, matches.front().job)};
}

}  // namespace

std::optional<Target> find_in_run(const RunRecord& run, const std::string& given) {
  const RunSetup& setup = run.started.setup;
  const std::string label = label_from_root(given, (fs::path(setup.base) / setup.root).lexically_normal());
  std::vector<Match> matches = jobs_for(run.plan, label);
  for (Match& match : matches) {
    const auto& cases = run.jobs[session_of(run.plan, match.job)].cases;
    const auto found =
        std::ranges::find_if(cases, [&](const CaseRecord& one) { return one.test.id == match.id; });
    if (found != cases.end()) match.record = &*found;
  }
  std::erase_if(matches, [&](const Match& match) {
    return match.record == nullptr && match.id != run.plan.jobs[match.job].file();
  });
  prefer(matches, [](const Match& match) { return match.exact; });
  prefer(matches, [](const Match& match) { return match.record != nullptr && match.record->red(); });
  if (matches.empty()) return std::nullopt;
  refuse_several_variants(run.plan, matches, label);

  const Match& match = matches.front();
  Target target{.id = match.id,
                .job = run.plan.jobs[match.job],
                .setup = setup,
                .source = "run " + run.started.id,
                .offer = offer_of(run.started),
                .plan = plan_of_process(run.plan, match.job)};
  if (const Try* shown = match.record != nullptr ? telling_try(*match.record) : nullptr) {
    const AttemptRecord& attempt = run.attempts.at(*shown->attempt);
    target.before = ids_before(run, attempt, match.id);
    target.lease = attempt.started.lease;
    target.place = run.place_of(*shown->attempt);
    if (is_red(shown->result.outcome)) target.failure = shown->result;
    const event::NodeJoined& node = run.node_of(*shown->attempt).joined;
    const Site site = site_of(node.facts, node.offer.devices, *target.lease);
    target.job.launch.selection = suite::apply_skips(run.plan, target.job, site).selection;
    target.source += fmt::format(" ({} on {})", name_of(shown->result.outcome), target.place);
  }
  return target;
}

cli::Rows device_rows() {
  using Options = cli::OfferOptions;
  return cli::rows(&Options::architectures, &Options::devices, &Options::topology, &Options::kfd,
                   &Options::dev);
}

Target find_target(const Search& search, const std::string& label) {
  if (search.run) {
    const RunRecord run = store::read_run(store::journal_in(store::find_run(search.state, search.run)));
    if (auto target = find_in_run(run, label)) return *target;
    throw Error("run {} has no test {}; give its id as that run printed it", run.started.id, label);
  }
  if (auto target = find_in_runs(search, label)) return *target;
  if (auto target = find_in_suite(search.load_suite(), label)) {
    if (search.wants_failure) target->source = "the suite's settings, as it has failed in no run here";
    return *target;
  }
  throw Error("neither the runs in {} nor the suite have a test {}; give its id as `coord run` prints it",
              search.state.string(), label);
}

}  // namespace coord::repro
