#include "coordinator/store/history/learner.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace coord::store {
namespace {

constexpr int absences_until_forgotten = 3;
/// After this long, whatever a job is run with becomes its norm.
constexpr Seconds selection_lifetime{30 * 24 * 3600};
/// Less says more about noise than about a node.
constexpr Seconds least_work_for_a_speed{2};

/// Whether the time says more about an accident or a rule than about the test.
bool was_cut_short(const Result& result) {
  if (!is_red(result.outcome)) return result.type == skipped_result("").type;
  return result.type == error_type::crash || result.type == error_type::timeout ||
         result.type == error_type::collection || result.type == error_type::exit;
}

/// Whether the record names all the tests that the run selected from the job.
bool is_listed(const Job& job, const JobRecord& record) {
  if (job.launch.collects()) return record.digest.has_value();
  return record.ended && !record.cases.empty() &&
         std::ranges::all_of(record.cases, [](const CaseRecord& test) {
           return test.settled && test.tries.back().attempt && !never_ran(test.result()) &&
                  !was_cut_short(test.result());
         });
}

/// Leaves out the cases that stand for a file which failed to import or died at exit.
bool is_a_test(const Job& job, const JobRecord& record, std::size_t index) {
  return !job.launch.collects() ||
         (index >= record.collected_from && index - record.collected_from < record.collected_count);
}

/// The part of its file's time that the job stands for, if other shards have the rest.
std::optional<double> fraction_of_file(const Job& job, const JobRecord& record) {
  const std::optional<Piece>& piece = job.launch.selection.piece;
  if (!piece || (record.piece_view && record.piece_view->whole)) return std::nullopt;
  return piece->fraction();
}

Seconds time_of_cases(const JobRecord& record) {
  Seconds time{};
  for (const CaseRecord& test : record.cases) {
    if (!test.tries.empty()) time += test.result().duration;
  }
  return time;
}

struct Total {
  Seconds work{};
  std::size_t timed = 0;
  std::size_t tests = 0;
};

/// Tests without a time count as average ones.
Total total_of(const std::vector<TestHistory>& tests) {
  Total total;
  for (const TestHistory& test : tests) {
    if (!test.present()) continue;
    ++total.tests;
    if (test.expected) ++total.timed;
    total.work += test.expected.value_or(Seconds{});
  }
  if (total.timed > 0) total.work *= static_cast<double>(total.tests) / static_cast<double>(total.timed);
  return total;
}

/// The tests of one job's history, while a run's cases are matched with them.
class Roll {
 public:
  Roll(std::vector<TestHistory>& tests, std::size_t most_new) : tests_(tests), called_(tests.size(), false) {
    tests_.reserve(tests_.size() + most_new);  // So that the views of the ids stay valid.
    places_.reserve(tests_.size());
    for (std::size_t place = 0; place < tests_.size(); ++place) places_.emplace(tests_[place].id, place);
  }

  TestHistory& call(const std::string& id) {
    const auto found = places_.find(id);
    if (found == places_.end()) return tests_.emplace_back(TestHistory{.id = id});
    called_[found->second] = true;
    tests_[found->second].absences = 0;
    return tests_[found->second];
  }

  bool all_called() const {
    for (std::size_t place = 0; place < called_.size(); ++place) {
      if (!called_[place] && tests_[place].present()) return false;
    }
    return true;
  }

  /// Ends the roll.
  void age_the_uncalled() {
    for (std::size_t place = 0; place < called_.size(); ++place) {
      if (!called_[place]) ++tests_[place].absences;
    }
    std::erase_if(tests_, [](const TestHistory& test) { return test.absences >= absences_until_forgotten; });
  }

 private:
  std::vector<TestHistory>& tests_;
  std::vector<bool> called_;
  std::unordered_map<std::string_view, std::size_t> places_;
};

/// Whether a narrowed run has met as much as the history knows of, so that it can stand for the job.
bool covers(const Roll& roll, const JobHistory& history) {
  // An imported time comes without tests, so only its size can tell.
  return roll.all_called() && total_of(history.tests).work >= history.work / 2;
}

}  // namespace

Learner::Learner(const RunRecord& run, NodeSpeeds speeds, Seconds learned_until)
    : run_(run),
      speeds_(std::move(speeds)),
      learned_until_(learned_until),
      run_time_(run_time_of(run.started.unix_time)) {
  for (const auto& [id, attempt] : run.attempts) {
    const std::string& node = run.node_of(id).name();
    places_[id] = {.arch = architecture_of(run, id), .node = node, .speed = speed_of(node)};
  }
}

std::set<std::string> Learner::architectures_of(JobId job) const {
  std::set<std::string> architectures;
  for (const AttemptId attempt : run_.jobs[job].attempts) architectures.insert(places_.at(attempt).arch);
  return architectures;
}

void Learner::update(JobHistory& history, JobId job, const std::string& arch) {
  const Job& planned = run_.plan.jobs[job];
  const JobRecord& record = run_.jobs[job];
  const bool again = history.run == run_.started.id;
  const Seconds since = again ? history.run_until : learned_until_;
  history.run = run_.started.id;
  history.run_until = run_.latest;
  history.order_matters = history.order_matters || record.order_matters;
  update_usage(history, record, arch, since);
  update_file(history, job, arch, since);
  update_gpu_use(history, job, arch);

  Roll roll(history.tests, record.cases.size());
  for (std::size_t index = 0; index < record.cases.size(); ++index) {
    const CaseRecord& test = record.cases[index];
    if (is_a_test(planned, record, index)) update_test(roll.call(test.test.id), test, arch, since);
  }

  const std::string selection = selection_of(planned);
  if (planned.part > 0 && record.ended && record.cases.empty() && selection == history.selection &&
      !planned.launch.selection.piece && !run_.plan.only_skipped) {
    // Its rule matches no test any more, so later runs ask the file's main job first.
    history.work = {};
    history.measured = false;
    roll.age_the_uncalled();
    return;
  }
  if (const auto fraction = fraction_of_file(planned, record)) {
    const bool ran_all = std::ranges::all_of(
        record.cases, [](const CaseRecord& test) { return test.settled && test.tries.back().attempt; });
    if (!record.digest || !ran_all || run_.plan.only_skipped || !selection.empty()) return;
    history.work = time_of_cases(record) / *fraction;
    history.measured = true;
    return;
  }
  const bool whole = is_listed(planned, record) && !run_.plan.only_skipped &&
                     (selection.empty() || selection == history.selection || covers(roll, history) ||
                      run_.started.unix_time - history.whole_at > selection_lifetime);
  if (whole) {
    roll.age_the_uncalled();
    history.selection = selection;
    history.whole_at = run_.started.unix_time;
  }

  const Total total = total_of(history.tests);
  const bool measured = whole && 2 * total.timed >= total.tests;
  history.work = measured ? total.work : std::max(history.work, total.work);
  history.measured = history.measured || measured;
}

void Learner::update_test(TestHistory& test, const CaseRecord& record, const std::string& arch,
                          Seconds since) {
  bool red = false;
  bool green = false;
  const Try* timed = nullptr;
  for (const Try& one : record.tries) {
    if (!one.attempt || one.ended_at <= since || never_ran(one.result)) continue;
    if (places_.at(*one.attempt).arch != arch) continue;
    const bool failed = is_red(one.result.outcome);
    (failed ? red : green) = true;
    test.quarantine = one.quarantine ? run_.plan.skips.at(*one.quarantine).quarantine.value_or("") : "";
    // A failure often comes early. Its time counts only for want of a better one.
    const bool telling = !failed || !test.expected || (test.red_runs & 1U) != 0;
    if (telling && !was_cut_short(one.result)) timed = &one;
    if (!test.expected && !failed) timed = &one;
  }
  if (!red && !green) return;

  add_outcome(test.outcomes, record, arch);
  test.runs = std::min(test.runs + 1, TestHistory::remembered_runs);
  test.red_runs = test.red_runs << 1U | (red && record.red() ? 1U : 0U);
  test.mixed_runs = test.mixed_runs << 1U | (red && (green || record.flaky()) ? 1U : 0U);
  if (timed == nullptr) return;

  const Place& place = places_.at(*timed->attempt);
  if (test.expected) {
    Pace& pace = paces_[place.node];
    pace.expected += *test.expected;
    pace.taken += timed->result.duration;
  }
  test.add_time(timed->result.duration * place.speed);
}

void Learner::add_outcome(Outcomes& outcomes, const CaseRecord& record, const std::string& arch) const {
  std::set<std::string> failed_on;
  bool passed = false;
  int to_excuse = record.excused;
  for (const Try& one : record.tries) {
    if (!one.attempt || never_ran(one.result)) continue;
    const bool red = is_red(one.result.outcome);
    if (red && to_excuse-- > 0) continue;  // A sick GPU says nothing of the test.
    const Place& place = places_.at(*one.attempt);
    if (place.arch != arch) continue;
    if (red) failed_on.insert(place.node);
    passed = passed || (!red && one.result.outcome != Outcome::skipped);
  }
  if (!failed_on.empty()) {
    outcomes.add(record.flaky() ? Verdict::flaky : Verdict::failed, run_time_, failed_on);
  } else if (passed) {
    outcomes.add(Verdict::passed, run_time_);
  }
}

void Learner::update_file(JobHistory& history, JobId job, const std::string& arch, Seconds since) const {
  const Job& planned = run_.plan.jobs[job];
  const JobRecord& record = run_.jobs[job];
  const auto is_new = [&](AttemptId id) { return run_.attempts.at(id).started.at > since; };
  if (!planned.launch.collects() || std::ranges::none_of(record.attempts, is_new)) return;
  const auto own = std::ranges::find_if(
      record.cases, [&](const CaseRecord& test) { return test.test.id == planned.file(); });
  if (own != record.cases.end()) {
    add_outcome(history.file_outcomes, *own, arch);
  } else if (record.digest) {
    history.file_outcomes.add(Verdict::passed, run_time_);
  }
}

void Learner::update_usage(JobHistory& history, const JobRecord& record, const std::string& arch,
                           Seconds since) const {
  Seconds startups{};
  int starts = 0;
  ImportFacts imports;
  std::optional<std::uint64_t> peak;
  for (const AttemptId id : record.attempts) {
    const auto& ended = run_.attempts.at(id).ended;
    const Place& place = places_.at(id);
    if (!ended || ended->at <= since || place.arch != arch) continue;
    peak = std::max(peak, ended->usage.peak_device_bytes);
    // Without a test to show for it, it may have hung at import.
    if (ended->usage.startup.count() == 0 || !record.digest || run_.attempts.at(id).tests.empty()) continue;
    startups += ended->usage.startup * place.speed;
    ++starts;
    imports.add(ended->usage.import_facts);
  }
  if (peak) history.peak_device_bytes = peak;
  if (starts == 0) return;
  history.imports = std::move(imports);
  const Seconds startup = startups / starts;
  history.startup = history.startup.count() > 0 ? (history.startup + startup) / 2 : startup;
}

void Learner::update_gpu_use(JobHistory& history, JobId job, const std::string& arch) const {
  const JobRecord& record = run_.jobs[job];
  std::vector<AttemptId> attempts = record.attempts;
  std::erase_if(attempts, [&](AttemptId id) {
    return places_.at(id).arch != arch || run_.attempts.at(id).started.lease.devices.empty();
  });
  if (attempts.empty()) return;
  const bool is_whole = is_listed(run_.plan.jobs[job], record) && !run_.plan.only_skipped;
  history.gpu_use = updated_gpu_use(history.gpu_use, run_, job, attempts, is_whole, outgrown_.contains(job));
  if (history.gpu_use->load) history.peak_device_bytes = history.gpu_use->load->device_bytes;
}

void Learner::update_failures(std::set<std::string>& failures, JobId job,
                              const std::string& selection) const {
  const Job& planned = run_.plan.jobs[job];
  const JobRecord& record = run_.jobs[job];
  const bool listed = is_listed(planned, record);
  if (listed) failures.erase(planned.file());
  // Tests that are gone are forgotten by keeping only those that the run names.
  const bool whole = listed && !run_.plan.only_skipped && selection == selection_of(planned) &&
                     !fraction_of_file(planned, record);
  const std::set<std::string> before = whole ? std::exchange(failures, {}) : failures;

  for (const CaseRecord& test : record.cases) {
    const auto last = std::find_if(test.tries.rbegin(), test.tries.rend(),
                                   [](const Try& one) { return one.attempt && !never_ran(one.result); });
    const bool ran = last != test.tries.rend();
    const bool failed_unplaced = test.red() && !never_ran(test.result());
    if (failed_unplaced || (ran ? is_red(last->result.outcome) : before.contains(test.test.id))) {
      failures.insert(test.test.id);
    } else {
      failures.erase(test.test.id);
    }
  }
}

NodeSpeeds Learner::node_speeds() const {
  // In logarithms. Nodes are only compared with each other: what slows them all is a change in the suite.
  NodeSpeeds seen;
  double shift = 0;
  for (const auto& [node, pace] : paces_) {
    if (std::min(pace.expected, pace.taken) < least_work_for_a_speed) continue;
    seen[node] = std::log(pace.expected / pace.taken);
    shift += std::log(speed_of(node)) - seen[node];
  }
  if (seen.size() < 2) return {};
  shift /= static_cast<double>(seen.size());
  for (auto& [node, speed] : seen)
    speed = std::clamp(std::exp((std::log(speed_of(node)) + speed + shift) / 2), 0.1, 10.0);
  return seen;
}

double Learner::speed_of(const std::string& node) const {
  const auto found = speeds_.find(node);
  return found == speeds_.end() ? 1 : found->second;
}

}  // namespace coord::store
