#include "coordinator/report/html/page_data.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/digest.hpp"
#include "coordinator/record/repro_options.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/html/page_texts.hpp"
#include "coordinator/report/json/json_text.hpp"
#include "coordinator/report/json/run_json.hpp"
#include "coordinator/report/lanes.hpp"

namespace coord::report {
namespace {

using analysis::Cause;
using analysis::Failure;

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;
/// About what a try takes in the page, without its texts.
constexpr std::size_t try_bytes = 40;

/// What a test or a try is shown as. The numbers go on from those of `Outcome`, as in assets/data.js.
enum Status : std::uint8_t { not_run = static_cast<int>(last_of(Outcome{})) + 1, flaky, quarantined };

int status_of(const Result& result) { return never_ran(result) ? not_run : static_cast<int>(result.outcome); }

std::int64_t milliseconds(Seconds time) { return std::llround(time.count() * 1e3); }

/// When its tests failed, but no closer together than a timeline could show.
std::vector<std::int64_t> failure_moments(const RunRecord& run, const AttemptRecord& attempt) {
  const std::int64_t least_gap = milliseconds(run.ended->at) / 500;
  std::vector<std::int64_t> moments;
  for (const TestIndex test : attempt.tests) {
    for (const Try& each : run.jobs[attempt.started.job].cases[test].tries) {
      if (each.attempt != attempt.started.attempt || !analysis::is_failure(each.result)) continue;
      const std::int64_t moment = milliseconds(each.ended_at);
      if (moments.empty() || moment > moments.back() + least_gap) moments.push_back(moment);
    }
  }
  return moments;
}

Json lane_json(const Lane& lane) {
  return {{"node", lane.node}, {"name", lane.name}, {"gpu", lane.is_gpu}, {"attempts", lane.attempts}};
}

Json suspect_json(const analysis::Suspect& suspect) {
  return {{"name", suspect.name()}, {"evidence", suspect.evidence()}};
}

Json dropped_json(const analysis::Dropped& test) { return Json::array({test.label, test.reason}); }

class PageData {
 public:
  PageData(const RunRecord& run, const analysis::Findings& findings)
      : run_(run), findings_(findings), failure_of_(findings.by_case()) {
    const std::size_t share = failures_.left / std::max<std::size_t>(failure_of_.size(), 1);
    failures_.longest = std::clamp(share / 2, 2 * kib, 64 * kib);
    for (std::size_t number = 0; number < findings.failed.size(); ++number) {
      for (const Failure& failure : findings.failed[number].cases) cause_of_[failure.record] = number + 1;
    }
  }

  std::string lines() {
    reserve_texts();
    JsonText text;
    for (JobId id = 0; id < run_.jobs.size(); ++id) add_job(text, run_.plan.jobs[id], run_.jobs[id]);
    Json json = run_json(run_);
    json["repro_options"] = repro_options(run_.started.arguments);
    json["warnings"] = run_.warnings;
    json["caveats"] = run_.caveats;
    json["nodes"] = json_array(run_.nodes, [](const auto& node) { return node_json(node.second); });
    json["faults"] = json_array(run_.faults, fault_json);
    json["lanes"] = json_array(lanes_of(run_), lane_json);
    json["attempts"] = json_array(run_.attempts, [&](const auto& each) { return attempt_json(each.second); });
    json["causes"] = json_array(findings_.failed, [&](const Cause& cause) { return cause_json(cause); });
    json["suspects"] = json_array(findings_.suspects, suspect_json);
    json["compared_with"] = findings_.compared_with;
    json["baseline_error"] = findings_.baseline_error;
    json["skipped"] = json_array(findings_.skipped, dropped_json);
    json["gone"] = json_array(findings_.gone, dropped_json);
    json["texts"] = texts_.all();
    return text.json(compact_json(json)).bytes();
  }

 private:
  /// Where there is no room for all failures, it goes to one of each cause, and then to the new ones.
  void reserve_texts() {
    JsonText unused;
    for (const Cause& cause : findings_.failed) add_try(unused, *cause.cases.front().shown, failures_);
    for (const Cause& cause : findings_.failed) {
      for (const Failure& failure : cause.cases) {
        if (failure.standing == analysis::Standing::is_new) add_try(unused, *failure.shown, failures_);
      }
    }
  }

  Json cause_json(const Cause& cause) const {
    constexpr std::size_t id_digits = 10;
    return {{"id", digest_of(cause.key).substr(0, id_digits)},
            {"headline", cause.headline()},
            {"origin", cause.origin},
            {"extent", findings_.extent_of(cause.cases)}};
  }

  Json attempt_json(const AttemptRecord& attempt) const {
    const event::AttemptStarted& started = attempt.started;
    const Usage& usage = attempt.ended->usage;
    Json json{{"id", started.attempt},
              {"job", started.job},
              {"place", run_.place_of(started.attempt)},
              {"purpose", name_of(started.purpose)},
              {"start", milliseconds(started.at)},
              {"end", milliseconds(attempt.ended->at)},
              {"startup", milliseconds(usage.warmup + usage.startup)},
              {"failures", failure_moments(run_, attempt)},
              {"interrupted", attempt.ended->interrupted}};
    if (usage.peak_device_bytes) json["memory"] = format_bytes(*usage.peak_device_bytes);
    set_unless_empty(json, "log", existing_log(run_, started.attempt));
    return json;
  }

  /// Five values for each test, in one flat list. Those with more to show are in two further lists.
  void add_job(JsonText& json, const Job& job, const JobRecord& record) {
    json.open('{').key("file").text(job.file()).key("variant").text(job.variant);
    json.key("joined").boolean(job.joined.has_value()).key("warnings").json(compact_json(record.warnings));
    JsonText tries;
    JsonText failures;
    json.key("tests").open('[');
    for (std::size_t index = 0; index < record.cases.size(); ++index) {
      const CaseRecord& test = record.cases[index];
      const auto found = test.red() || test.flaky() ? failure_of_.find(&test) : failure_of_.end();
      json.text(test.test.id);
      if (found == failure_of_.end()) {
        add_numbers(json, test.tries.back(), status_of(test.result()), test.result().message, reasons_);
      } else {
        const Failure& failure = *found->second;
        const int status = test.flaky() ? flaky : test.quarantined() ? quarantined : status_of(test.result());
        add_numbers(json, *failure.shown, status, failure.headline, headlines_);
        add_failure(failures, index, failure);
      }
      add_tries(tries, index, test);
    }
    json.close(']').key("tries").open('[').json(tries.bytes()).close(']');
    json.key("failures").open('[').json(failures.bytes()).close(']').close('}').end_line();
  }

  /// An attempt counts from 1, and is 0 for none.
  void add_numbers(JsonText& json, const Try& each, int status, std::string_view message,
                   ByteBudget& budget) {
    json.number(status).number(std::max<std::int64_t>(milliseconds(each.result.duration), 0));
    json.number(each.attempt ? *each.attempt + std::int64_t{1} : 0).number(texts_.add(message, budget));
  }

  /// Its cause, standing and suspect count from 1 too.
  void add_failure(JsonText& json, std::size_t index, const Failure& failure) {
    const CaseRecord& test = *failure.record;
    json.open('[').number(index).open('[').number(cause_of_.contains(&test) ? cause_of_.at(&test) : 0);
    json.number(failure.standing ? static_cast<int>(*failure.standing) + 1 : 0);
    json.number(failure.suspect ? *failure.suspect + 1 : 0);
    const Skip* quarantine = test.quarantined() ? &run_.quarantine_of(test) : nullptr;
    const bool has_past = failure.past != nullptr;
    for (const std::string& note :
         {failure.in_baseline, has_past ? describe_past(*failure.past) : "",
          has_past ? describe_failure_places(*failure.past) : "",
          quarantine == nullptr ? "" : fmt::format("{} ({})", quarantine->reason, quarantine->origin)}) {
      json.number(texts_.add(note, notes_));
    }
    json.close(']').close(']');
  }

  /// Nothing if the test's own numbers say it all, or if it never failed and the page has no room.
  void add_tries(JsonText& json, std::size_t index, const CaseRecord& test) {
    const Result& last = test.result();
    const bool failed = std::ranges::any_of(test.tries, analysis::is_failure, &Try::result);
    const bool has_more = test.tries.size() > 1 || !last.out.empty() || !last.err.empty() ||
                          !last.properties.empty() || (test.red() && !last.text.empty());
    if (!failed && !(has_more && others_.take(try_bytes * test.tries.size()))) return;
    json.open('[').number(index).open('[');
    for (const Try& each : test.tries) add_try(json, each, failed ? failures_ : others_);
    json.close(']').close(']');
  }

  void add_try(JsonText& json, const Try& each, ByteBudget& budget) {
    const Result& result = each.result;
    std::string properties;
    for (const Property& property : result.properties)
      properties += fmt::format("{} = {}\n", property.name, property.value);
    add_numbers(json.open('['), each, status_of(result), result.message,
                is_red(result.outcome) ? messages_ : reasons_);
    for (const std::string_view text :
         std::array<std::string_view, 5>{result.type, result.text, result.out, result.err, properties}) {
      json.number(texts_.add(text, budget));
    }
    json.close(']');
  }

  const RunRecord& run_;
  const analysis::Findings& findings_;
  std::unordered_map<const CaseRecord*, const Failure*> failure_of_;
  std::unordered_map<const CaseRecord*, std::size_t> cause_of_;
  PageTexts texts_;
  ByteBudget headlines_{.left = mib / 2, .longest = kib};
  ByteBudget notes_{.left = mib / 2, .longest = kib};
  ByteBudget messages_{.left = mib, .longest = kib};
  ByteBudget reasons_{.left = mib / 2, .longest = kib};
  ByteBudget failures_{.left = 3 * mib};
  ByteBudget others_{.left = mib / 2, .longest = 8 * kib};
};

}  // namespace

std::string page_data(const RunRecord& run, const analysis::Findings& findings) {
  return PageData(run, findings).lines();
}

}  // namespace coord::report
