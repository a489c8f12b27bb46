#include "coordinator/report/json/test_line.hpp"

namespace coord::report {
namespace {

void add_try(JsonText& json, const RunRecord& run, const Try& each) {
  const Result& result = each.result;
  json.key("outcome").text(name_of(result.outcome));
  json.key("duration").seconds(result.duration).key("end").seconds(each.ended_at);
  if (each.attempt) {
    const event::AttemptStarted& started = run.attempts.at(*each.attempt).started;
    json.key("attempt").number(*each.attempt).key("node").text(run.nodes.at(started.node).name());
    json.key("gpus").open('[');
    for (const int gpu : started.lease.devices) json.number(gpu);
    json.close(']');
  }
  json.optional_text("type", result.type).optional_text("message", result.message);
  json.optional_text("text", result.text)
      .optional_text("stdout", result.out)
      .optional_text("stderr", result.err);
  if (result.properties.empty()) return;
  json.key("properties").open('[');
  for (const Property& property : result.properties)
    json.open('{').key("name").text(property.name).key("value").text(property.value).close('}');
  json.close(']');
}

}  // namespace

void add_test_line(JsonText& json, const RunRecord& run, analysis::CaseRef test, std::string_view standing) {
  const CaseRecord& record = *test.record;
  json.open('{').key("kind").text("test").key("id").text(record.test.id);
  json.key("file").text(test.file()).optional_text("variant", test.job->variant);
  if (record.test.line > 0) json.key("line").number(record.test.line);
  json.key("classname")
      .text(record.test.classname)
      .key("name")
      .text(test.job->with_variant(record.test.name));
  json.key("flaky").boolean(record.flaky()).optional_text("standing", standing);
  if (record.quarantined()) json.key("quarantined").text(run.quarantine_of(record).reason);
  add_try(json, run, record.tries.back());
  if (record.tries.size() > 1) {
    json.key("earlier").open('[');
    for (std::size_t i = 0; i + 1 < record.tries.size(); ++i) {
      add_try(json.open('{'), run, record.tries[i]);
      json.close('}');
    }
    json.close(']');
  }
  json.close('}').end_line();
}

}  // namespace coord::report
