#include <algorithm>
#include <cmath>

#include "coordinator/record/repro_options.hpp"
#include "coordinator/report/embedded.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/lanes.hpp"
#include "coordinator/report/packed_tests.hpp"
#include "coordinator/report/page_texts.hpp"
#include "coordinator/report/run_json.hpp"

namespace coord::report {
namespace {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;
/// About what a try takes in the page, without its texts.
constexpr std::size_t try_bytes = 40;

std::int64_t milliseconds(Seconds time) { return std::llround(time.count() * 1e3); }

/// When its tests failed, but no closer together than a timeline could show.
std::vector<std::int64_t> failure_moments(const RunRecord& run, const AttemptRecord& attempt) {
  const std::int64_t least_gap = milliseconds(run.ended->at) / 500;
  std::vector<std::int64_t> moments;
  for (const TestIndex test : attempt.tests) {
    for (const Try& each : run.jobs[attempt.started.job].cases[test].tries) {
      if (each.attempt != attempt.started.attempt || !is_red(each.result.outcome)) continue;
      const std::int64_t moment = milliseconds(each.ended_at);
      if (moments.empty() || moment > moments.back() + least_gap) moments.push_back(moment);
    }
  }
  return moments;
}

/// Writes the run in the compact form that page/data.js reads.
class PageData {
 public:
  PageData(const RunRecord& run, AtomicFile& file) : run_(run), json_(file) {
    const std::size_t share = failures_.left / std::max<std::size_t>(run.counts.red() + run.counts.flaky, 1);
    failures_.longest = std::clamp(share / 2, 2 * kib, 64 * kib);
  }

  void write() {
    json_.object([&] {
      write_run_fields(json_, run_);
      json_.field("repro_options", repro_options(run_.started.arguments));
      json_.field("warnings", run_.warnings);
      write_objects("nodes", run_.nodes, [&](const auto& node) { write_node_fields(json_, node.second); });
      write_objects("faults", run_.faults,
                    [&](const event::Fault& fault) { write_fault_fields(json_, fault); });
      write_objects("lanes", lanes_of(run_), [&](const Lane& lane) { write_lane(lane); });
      write_objects("attempts", run_.attempts, [&](const auto& attempt) { write_attempt(attempt.second); });
      JobId id = 0;
      write_objects("jobs", run_.jobs, [&](const JobRecord& job) { write_job(run_.plan.jobs[id++], job); });
      json_.field("words", packed_.words());
      json_.key("texts").array([&] {
        for (const std::string& text : texts_.all()) json_.value(text);
      });
    });
  }

 private:
  template <class Items, class Fields>
  void write_objects(std::string_view name, const Items& items, Fields fields) {
    json_.key(name).array([&] {
      for (const auto& item : items) json_.object([&] { fields(item); });
    });
  }

  void write_lane(const Lane& lane) {
    json_.field("node", lane.node);
    json_.field("name", lane.name);
    json_.field("gpu", lane.is_gpu);
    json_.field("attempts", lane.attempts);
  }

  void write_attempt(const AttemptRecord& attempt) {
    const event::AttemptStarted& started = attempt.started;
    const Usage& usage = attempt.ended->usage;
    json_.field("id", started.attempt);
    json_.field("job", started.job);
    json_.field("place", run_.place_of(started.attempt));
    json_.field("purpose", name_of(started.purpose));
    json_.field("start", milliseconds(started.at));
    json_.field("end", milliseconds(attempt.ended->at));
    json_.field("startup", milliseconds(usage.warmup + usage.startup));
    json_.field("failures", failure_moments(run_, attempt));
    if (attempt.ended->interrupted) json_.field("interrupted", true);
    if (usage.peak_device_bytes) json_.field("memory", format_bytes(*usage.peak_device_bytes));
    json_.field_unless_empty("log", existing_log(run_, started.attempt));
  }

  void write_job(const Job& job, const JobRecord& record) {
    json_.field("file", job.file());
    json_.field_unless_empty("variant", job.variant);
    json_.field("warnings", record.warnings);
    for (const CaseRecord& test : record.cases) {
      packed_.add_id(test.test.id);
      for (const std::uint64_t number : numbers_of(test.tries.back())) packed_.add_number(number);
    }
    json_.field("tests", packed_.take());
    json_.key("tries").object([&] {
      for (std::size_t index = 0; index < record.cases.size(); ++index)
        write_tries(index, record.cases[index]);
    });
  }

  /// Its outcome, duration, attempt (from 1, or 0 for none) and message.
  std::array<std::uint64_t, 4> numbers_of(const Try& each) {
    const Result& result = each.result;
    return {static_cast<std::uint64_t>(result.outcome),
            static_cast<std::uint64_t>(std::max<std::int64_t>(milliseconds(result.duration), 0)),
            each.attempt ? *each.attempt + std::uint64_t{1} : 0,
            texts_.add(result.message, is_red(result.outcome) ? causes_ : reasons_)};
  }

  void write_tries(std::size_t index, const CaseRecord& test) {
    const Result& last = test.result();
    const bool was_red =
        std::ranges::any_of(test.tries, is_red, [](const Try& each) { return each.result.outcome; });
    const bool has_more = was_red || test.tries.size() > 1 || !last.out.empty() || !last.err.empty() ||
                          !last.properties.empty();
    Allowance& allowance = was_red ? failures_ : others_;
    // The page knows a flaky test by its tries alone.
    if (!has_more || !(allowance.take(try_bytes * test.tries.size()) || test.flaky())) return;
    json_.key(std::to_string(index)).array([&] {
      for (const Try& each : test.tries) json_.array([&] { write_try(each, allowance); });
    });
  }

  void write_try(const Try& each, Allowance& allowance) {
    const Result& result = each.result;
    std::string properties;
    for (const Property& property : result.properties)
      properties += fmt::format("{} = {}\n", property.name, property.value);
    for (const std::uint64_t number : numbers_of(each)) json_.value(number);
    for (const std::string_view text :
         std::array<std::string_view, 5>{result.type, result.text, result.out, result.err, properties}) {
      json_.value(texts_.add(text, allowance));
    }
  }

  const RunRecord& run_;
  JsonWriter json_;
  PackedTests packed_;
  PageTexts texts_;
  Allowance causes_{.left = mib, .longest = kib};
  Allowance reasons_{.left = mib / 2, .longest = kib};
  Allowance failures_{.left = 3 * mib};
  Allowance others_{.left = mib / 2, .longest = 8 * kib};
};

/// The name between `before` and the next quote, if the line starts with `before`.
std::optional<std::string_view> linked_file(std::string_view line, std::string_view before) {
  line = trim(line);
  if (!line.starts_with(before)) return std::nullopt;
  line.remove_prefix(before.size());
  return line.substr(0, line.find('"'));
}

}  // namespace

// The page is index.html, with each linked file and the run's data in the place of its line.
void write_page(const RunRecord& run, AtomicFile& file) {
  for (const std::string& line : split_lines(embedded_file("index.html"))) {
    if (const auto style = linked_file(line, R"(<link rel="stylesheet" href=")")) {
      file.write(fmt::format("<style>\n{}</style>", embedded_file(*style)));
    } else if (const auto script = linked_file(line, R"(<script src=")")) {
      file.write(fmt::format("<script>\n{}</script>", embedded_file(*script)));
    } else if (trim(line) == "<!-- data -->") {
      PageData(run, file).write();
    } else {
      file.write(line);
    }
    file.write("\n");
  }
}

}  // namespace coord::report
