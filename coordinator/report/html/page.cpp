#include <algorithm>
#include <cmath>

#include <sodium.h>
#include <zlib.h>

#include "coordinator/record/repro_options.hpp"
#include "coordinator/report/embedded.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/html/page_texts.hpp"
#include "coordinator/report/json/run_json.hpp"
#include "coordinator/report/lanes.hpp"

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

/// The run as assets/data.js reads it: a line of JSON for each job, and a last one for all else.
class PageData {
 public:
  explicit PageData(const RunRecord& run) : run_(run) {
    const std::size_t share = failures_.left / std::max<std::size_t>(run.counts.red() + run.counts.flaky, 1);
    failures_.longest = std::clamp(share / 2, 2 * kib, 64 * kib);
  }

  std::string lines() {
    std::string text;
    for (JobId id = 0; id < run_.jobs.size(); ++id)
      text += compact_json(job_json(run_.plan.jobs[id], run_.jobs[id])) + "\n";
    Json json = run_json(run_);
    json["repro_options"] = repro_options(run_.started.arguments);
    json["warnings"] = run_.warnings;
    json["caveats"] = run_.caveats;
    json["nodes"] = json_array(run_.nodes, [](const auto& node) { return node_json(node.second); });
    json["faults"] = json_array(run_.faults, fault_json);
    json["lanes"] = json_array(lanes_of(run_), lane_json);
    json["attempts"] = json_array(run_.attempts, [&](const auto& each) { return attempt_json(each.second); });
    json["texts"] = texts_.all();
    text += compact_json(json);
    return text;
  }

 private:
  static Json lane_json(const Lane& lane) {
    return {{"node", lane.node}, {"name", lane.name}, {"gpu", lane.is_gpu}, {"attempts", lane.attempts}};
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

  /// Five values for each test, in one flat list: its id, and the `numbers_of` its last try.
  Json job_json(const Job& job, const JobRecord& record) {
    Json tests = Json::array();
    Json tries = Json::array();
    for (std::size_t index = 0; index < record.cases.size(); ++index) {
      const CaseRecord& test = record.cases[index];
      tests.push_back(test.test.id);
      for (const std::uint64_t number : numbers_of(test.tries.back())) tests.push_back(number);
      if (Json own = tries_json(test); !own.is_null()) tries.push_back(Json::array({index, std::move(own)}));
    }
    Json json{{"file", job.file()}, {"variant", job.variant}, {"warnings", record.warnings}};
    json["tests"] = std::move(tests);
    json["tries"] = std::move(tries);
    return json;
  }

  /// Its outcome, duration, attempt (from 1, or 0 for none) and message.
  std::array<std::uint64_t, 4> numbers_of(const Try& each) {
    const Result& result = each.result;
    return {static_cast<std::uint64_t>(result.outcome),
            static_cast<std::uint64_t>(std::max<std::int64_t>(milliseconds(result.duration), 0)),
            each.attempt ? *each.attempt + std::uint64_t{1} : 0,
            texts_.add(result.message, is_red(result.outcome) ? causes_ : reasons_)};
  }

  /// Null if the last try's numbers say it all, or the page has no room.
  Json tries_json(const CaseRecord& test) {
    const Result& last = test.result();
    const bool was_red =
        std::ranges::any_of(test.tries, is_red, [](const Try& each) { return each.result.outcome; });
    const bool has_more = was_red || test.tries.size() > 1 || !last.out.empty() || !last.err.empty() ||
                          !last.properties.empty();
    ByteBudget& budget = was_red ? failures_ : others_;
    // The page knows a flaky test by its tries alone.
    if (!has_more || !(budget.take(try_bytes * test.tries.size()) || test.flaky())) return {};
    return json_array(test.tries, [&](const Try& each) { return try_json(each, budget); });
  }

  Json try_json(const Try& each, ByteBudget& budget) {
    const Result& result = each.result;
    std::string properties;
    for (const Property& property : result.properties)
      properties += fmt::format("{} = {}\n", property.name, property.value);
    Json numbers = numbers_of(each);
    for (const std::string_view text :
         std::array<std::string_view, 5>{result.type, result.text, result.out, result.err, properties}) {
      numbers.push_back(texts_.add(text, budget));
    }
    return numbers;
  }

  const RunRecord& run_;
  PageTexts texts_;
  ByteBudget causes_{.left = mib, .longest = kib};
  ByteBudget reasons_{.left = mib / 2, .longest = kib};
  ByteBudget failures_{.left = 3 * mib};
  ByteBudget others_{.left = mib / 2, .longest = 8 * kib};
};

/// In zlib's format, then Base64.
std::string packed(const std::string& text) {
  std::vector<Bytef> bytes(compressBound(text.size()));
  uLongf size = bytes.size();
  const auto* source = reinterpret_cast<const Bytef*>(text.data());
  ensure(compress2(bytes.data(), &size, source, text.size(), Z_BEST_SPEED) == Z_OK, "zlib has memory");
  constexpr int variant = sodium_base64_VARIANT_ORIGINAL;
  std::string base64(sodium_base64_encoded_len(size, variant), '\0');
  sodium_bin2base64(base64.data(), base64.size(), bytes.data(), size, variant);
  base64.pop_back();
  return base64;
}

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
      file.write(packed(PageData(run).lines()));
    } else {
      file.write(line);
    }
    file.write("\n");
  }
}

}  // namespace coord::report
