#include "coordinator/record/secrets.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/json/run_json.hpp"
#include "coordinator/report/json/test_line.hpp"

namespace coord::report {
namespace {

class ResultLines {
 public:
  ResultLines(const RunRecord& run, const analysis::Findings& findings, AtomicFile& file)
      : run_(run), failures_(findings.by_case()), file_(file) {}

  void write() {
    write_line({{"kind", "run"}, {"format", results_format}}, run_json(run_));
    for (const auto& [id, node] : run_.nodes) {
      Json fields = node_json(node);
      fields["env"] = storable(node.joined.facts).env;
      write_line({{"kind", "node"}}, fields);
    }
    for (const event::Fault& fault : run_.faults) write_line({{"kind", "fault"}}, fault_json(fault));
    for (const std::string& text : run_.caveats) write_line({{"kind", "caveat"}, {"text", text}});
    for (const std::string& text : run_.warnings) write_line({{"kind", "warning"}, {"text", text}});
    for (const auto& [id, attempt] : run_.attempts) write_attempt(attempt);
    for (JobId id = 0; id < run_.jobs.size(); ++id) write_job(run_.plan.jobs[id], run_.jobs[id]);
  }

 private:
  void write_line(const Json& line) {
    file_.write(compact_json(line));
    file_.write("\n");
  }

  void write_line(Json start, const Json& rest) {
    start.update(rest);
    write_line(start);
  }

  void write_attempt(const AttemptRecord& attempt) {
    const event::AttemptStarted& started = attempt.started;
    const Job& job = run_.plan.jobs[started.job];
    Json line{{"kind", "attempt"}};
    add_place(line, started.attempt);
    add_file(line, job, job.file());
    line["purpose"] = name_of(started.purpose);
    line["slot"] = started.lease.slot;
    line["start"] = started.at;
    line["end"] = attempt.ended->at;
    line["startup"] = attempt.ended->usage.startup;
    line["tests"] = attempt.tests.size();
    line["interrupted"] = attempt.ended->interrupted;
    line["peak_device_bytes"] = attempt.ended->usage.peak_device_bytes;
    set_unless_empty(line, "log", existing_log(run_, started.attempt));
    write_line(line);
  }

  void write_job(const Job& job, const JobRecord& record) {
    for (const std::string& text : record.warnings) {
      Json line{{"kind", "warning"}};
      add_file(line, job, job.file());
      line["text"] = text;
      write_line(line);
    }
    JsonText line;
    for (const CaseRecord& test : record.cases) {
      const auto standing = failures_.contains(&test) ? failures_.at(&test)->standing : std::nullopt;
      line.clear();
      add_test_line(line, run_, {&job, &test}, standing ? name_of(*standing) : "");
      file_.write(line.bytes());
    }
  }

  static void add_file(Json& json, const Job& job, const std::string& file) {
    json["file"] = file;
    set_unless_empty(json, "variant", job.variant);
  }

  void add_place(Json& json, AttemptId attempt) const {
    json["attempt"] = attempt;
    json["node"] = run_.node_of(attempt).name();
    json["gpus"] = run_.attempts.at(attempt).started.lease.devices;
  }

  const RunRecord& run_;
  std::unordered_map<const CaseRecord*, const analysis::Failure*> failures_;
  AtomicFile& file_;
};

}  // namespace

void write_results(const RunRecord& run, const analysis::Findings& findings, AtomicFile& file) {
  ResultLines(run, findings, file).write();
}

}  // namespace coord::report
