#include "coordinator/record/secrets.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/run_json.hpp"

namespace coord::report {
namespace {

class ResultLines {
 public:
  ResultLines(const RunRecord& run, AtomicFile& file) : run_(run), json_(file) {}

  void write() {
    line("run", [&] {
      json_.field("format", results_format);
      write_run_fields(json_, run_);
    });
    for (const auto& node : run_.nodes) write_node(node.second);
    for (const event::Fault& fault : run_.faults) line("fault", [&] { write_fault_fields(json_, fault); });
    for (const std::string& text : run_.caveats) line("caveat", [&] { json_.field("text", text); });
    for (const std::string& text : run_.warnings) line("warning", [&] { json_.field("text", text); });
    for (const auto& attempt : run_.attempts) write_attempt(attempt.second);
    for (JobId id = 0; id < run_.jobs.size(); ++id) write_job(run_.plan.jobs[id], run_.jobs[id]);
  }

 private:
  template <class Body>
  void line(std::string_view kind, Body body) {
    json_.line([&] {
      json_.field("kind", kind);
      body();
    });
  }

  void write_node(const NodeRecord& node) {
    line("node", [&] {
      write_node_fields(json_, node);
      json_.field("env", storable(node.joined.facts).env);
    });
  }

  void write_attempt(const AttemptRecord& attempt) {
    const event::AttemptStarted& started = attempt.started;
    line("attempt", [&] {
      write_place(started.attempt);
      const Job& job = run_.plan.jobs[started.job];
      write_file_fields(job, job.file());
      json_.field("purpose", name_of(started.purpose));
      json_.field("slot", started.lease.slot);
      json_.field("start", started.at);
      json_.field("end", attempt.ended->at);
      json_.field("startup", attempt.ended->usage.startup);
      json_.field("tests", attempt.tests.size());
      json_.field("interrupted", attempt.ended->interrupted);
      json_.field("peak_device_bytes", attempt.ended->usage.peak_device_bytes);
      json_.field_unless_empty("log", existing_log(run_, started.attempt));
    });
  }

  void write_job(const Job& job, const JobRecord& record) {
    for (const std::string& text : record.warnings) {
      line("warning", [&] {
        write_file_fields(job, job.file());
        json_.field("text", text);
      });
    }
    for (const CaseRecord& test : record.cases) line("test", [&] { write_test_fields(job, test); });
  }

  void write_test_fields(const Job& job, const CaseRecord& test) {
    json_.field("id", test.test.id);
    write_file_fields(job, job.file_of(test.test.id));
    if (test.test.line > 0) json_.field("line", test.test.line);
    json_.field("classname", test.test.classname);
    json_.field("name", job.with_variant(test.test.name));
    json_.field("flaky", test.flaky());
    write_try_fields(test.tries.back());
    if (test.tries.size() == 1) return;
    json_.key("earlier").array([&] {
      for (std::size_t i = 0; i + 1 < test.tries.size(); ++i)
        json_.object([&] { write_try_fields(test.tries[i]); });
    });
  }

  void write_try_fields(const Try& each) {
    const Result& result = each.result;
    json_.field("outcome", name_of(result.outcome));
    json_.field("duration", result.duration);
    json_.field("end", each.ended_at);
    if (each.attempt) write_place(*each.attempt);
    json_.field_unless_empty("type", result.type);
    json_.field_unless_empty("message", result.message);
    json_.field_unless_empty("text", result.text);
    json_.field_unless_empty("stdout", result.out);
    json_.field_unless_empty("stderr", result.err);
    if (result.properties.empty()) return;
    json_.key("properties").array([&] {
      for (const Property& property : result.properties) {
        json_.object([&] {
          json_.field("name", property.name);
          json_.field("value", property.value);
        });
      }
    });
  }

  void write_file_fields(const Job& job, const std::string& file) {
    json_.field("file", file);
    json_.field_unless_empty("variant", job.variant);
  }

  void write_place(AttemptId attempt) {
    json_.field("attempt", attempt);
    json_.field("node", run_.node_of(attempt).name());
    json_.field("gpus", run_.attempts.at(attempt).started.lease.devices);
  }

  const RunRecord& run_;
  JsonWriter json_;
};

}  // namespace

void write_results(const RunRecord& run, AtomicFile& file) { ResultLines(run, file).write(); }

}  // namespace coord::report
