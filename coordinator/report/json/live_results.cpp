#include "coordinator/report/json/live_results.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "coordinator/report/formats.hpp"
#include "coordinator/report/json/run_json.hpp"
#include "coordinator/report/json/test_line.hpp"

namespace coord::report {
namespace {

constexpr std::size_t most_bytes_held = std::size_t{1} << 20U;

void add_line(JsonText& lines, std::string_view kind, const Json& fields) {
  Json line{{"kind", kind}};
  line.update(fields);
  lines.json(compact_json(line)).end_line();
}

}  // namespace

LiveResults::LiveResults(const RunRecord& run)
    : run_(run), path_(fs::path(run.started.out) / live_results_name) {
  // A new file, so that a reader who follows it by name starts again.
  ::unlink(path_.c_str());
  file_ = Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_) throw Error("cannot write {}: {}", path_.string(), errno_text());
  add_start();
  for (const event::Fault& fault : run.faults) add_line(lines_, "fault", fault_json(fault));
  for (JobId job = 0; job < run.jobs.size(); ++job) ended_jobs_.push_back(job);
}

void LiveResults::add_start() {
  Json fields{{"format", results_format},
              {"id", run_.started.id},
              {"version", run_.started.version},
              {"started", format_utc(run_.started.unix_time) + "Z"}};
  set_unless_empty(fields, "commit", run_.started.commit);
  add_line(lines_, "start", fields);
}

void LiveResults::note(const Event& event) {
  if (const auto* ended = std::get_if<event::TestEnded>(&event)) {
    withdraw(ended->job, ended->test);
    ended_tests_.emplace_back(ended->job, ended->test);
  } else if (const auto* reopened = std::get_if<event::TestReopened>(&event)) {
    withdraw(reopened->job, reopened->test);
  } else if (const auto* restarted = std::get_if<event::JobRestarted>(&event)) {
    for (TestIndex test = 0; test < run_.jobs.at(restarted->job).cases.size(); ++test)
      withdraw(restarted->job, test);
  } else if (const auto* job = std::get_if<event::JobEnded>(&event)) {
    ended_jobs_.push_back(job->job);
  } else if (const auto* fault = std::get_if<event::Fault>(&event)) {
    add_line(lines_, "fault", fault_json(*fault));
  } else if (std::holds_alternative<event::RunEnded>(event)) {
    // The end of the run may turn the case of an unfinished file red.
    for (JobId id = 0; id < run_.jobs.size(); ++id) {
      const std::vector<CaseRecord>& cases = run_.jobs[id].cases;
      for (TestIndex test = 0; !run_.jobs[id].ended && test < cases.size(); ++test) {
        if (cases[test].test.id == run_.plan.jobs[id].file()) withdraw(id, test);
      }
      ended_jobs_.push_back(id);
    }
  }
}

void LiveResults::withdraw(JobId job, TestIndex test) {
  if (job >= written_.size() || test >= written_[job].size() || !written_[job][test]) return;
  written_[job][test] = false;
  const analysis::CaseRef ref{&run_.plan.jobs[job], &run_.jobs[job].cases[test]};
  lines_.open('{')
      .key("kind")
      .text("withdrawn")
      .key("id")
      .text(ref.record->test.id)
      .key("file")
      .text(ref.file());
  lines_.optional_text("variant", ref.job->variant).close('}').end_line();
}

void LiveResults::add_test(JobId job, TestIndex test) {
  const std::vector<CaseRecord>& cases = run_.jobs[job].cases;
  if (test >= cases.size() || !cases[test].settled) return;
  written_.resize(run_.jobs.size());
  written_[job].resize(cases.size());
  if (written_[job][test]) return;
  written_[job][test] = true;
  add_test_line(lines_, run_, {&run_.plan.jobs[job], &cases[test]}, "");
  if (lines_.bytes().size() > most_bytes_held) write();
}

void LiveResults::flush() {
  for (const auto& [job, test] : std::exchange(ended_tests_, {})) add_test(job, test);
  for (const JobId job : std::exchange(ended_jobs_, {})) {
    for (TestIndex test = 0; test < run_.jobs[job].cases.size(); ++test) add_test(job, test);
  }
  write();
}

void LiveResults::finish() {
  flush();
  add_line(lines_, "end", run_json(run_));
  write();
}

void LiveResults::write() {
  if (!write_all(file_.get(), lines_.bytes()))
    throw Error("cannot write {}: {}", path_.string(), errno_text());
  lines_.clear();
}

}  // namespace coord::report
