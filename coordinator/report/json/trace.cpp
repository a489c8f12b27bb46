#include <algorithm>
#include <cmath>

#include "common/base/json.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/json/json_text.hpp"
#include "coordinator/report/lanes.hpp"

namespace coord::report {
namespace {

/// In a larger run, quick tests that passed would make most of the file and could hardly be seen.
constexpr std::size_t most_tests_traced_whole = 20'000;
constexpr Seconds shortest_traced_test{0.05};

std::int64_t microseconds(Seconds time) { return std::llround(time.count() * 1e6); }

/// Chrome's trace event format, with a process for each node and a thread for each lane.
class Trace {
 public:
  Trace(const RunRecord& run, AtomicFile& file) : run_(run), file_(file) {}

  void write() {
    // Event by event, since a large run's would not fit into memory at once.
    file_.write(R"({"displayTimeUnit":"ms","traceEvents":[)");
    write_lanes();
    for (const event::Fault& fault : run_.faults) {
      add_event("i", fmt::format("{}: {}", fault.node, fault.text),
                {{"cat", "fault"}, {"s", "g"}, {"ts", microseconds(fault.at)}});
    }
    file_.write("]}\n");
  }

 private:
  void write_lanes() {
    std::string node;
    for (const Lane& lane : lanes_of(run_)) {
      ++thread_;
      if (std::exchange(node, lane.node) != lane.node) {
        // As on Linux, a process has the number of its first thread, and no two threads share one.
        process_ = thread_;
        add_event("M", "process_name", {{"args", {{"name", lane.node}}}});
      }
      add_event("M", "thread_name", {{"args", {{"name", lane.name}}}});
      Seconds free_from{};
      for (const AttemptId id : lane.attempts) free_from = write_attempt(run_.attempts.at(id), free_from);
    }
  }

  /// Slices must nest exactly, so each one is fitted into what is left for it. Returns its end.
  Seconds write_attempt(const AttemptRecord& attempt, Seconds free_from) {
    const event::AttemptStarted& started = attempt.started;
    const Seconds start = std::max(started.at, free_from);
    const Seconds end = std::max(attempt.ended->at, start);
    begin_slice(run_.plan.jobs[started.job].label(), "job", start, end);
    event_.key("attempt").number(started.attempt).key("purpose").text(name_of(started.purpose));
    event_.key("tests").number(attempt.tests.size()).key("interrupted").boolean(attempt.ended->interrupted);
    end_slice();
    Seconds reached = start;
    for (const TestIndex index : attempt.tests) {
      const CaseRecord& test = run_.jobs[started.job].cases[index];
      for (const Try& each : test.tries) {
        if (each.attempt != started.attempt || !is_traced(each.result)) continue;
        const Seconds from = std::clamp(each.ended_at - each.result.duration, reached, end);
        reached = std::clamp(each.ended_at, from, end);
        begin_slice(test.test.id, "test", from, reached);
        event_.key("outcome").text(name_of(each.result.outcome));
        end_slice();
      }
    }
    return end;
  }

  bool is_traced(const Result& result) const {
    return run_.counts.cases <= most_tests_traced_whole || is_red(result.outcome) ||
           result.duration >= shortest_traced_test;
  }

  /// Its arguments come next.
  void begin_slice(std::string_view name, std::string_view category, Seconds start, Seconds end) {
    begin_event("X", name);
    event_.key("cat").text(category).key("ts").number(microseconds(start));
    event_.key("dur").number(microseconds(end) - microseconds(start)).key("args").open('{');
  }

  void end_slice() {
    event_.close('}');
    end_event();
  }

  void add_event(std::string_view phase, std::string_view name, const Json& more) {
    begin_event(phase, name);
    for (const auto& member : more.items()) event_.key(member.key()).json(compact_json(member.value()));
    end_event();
  }

  void begin_event(std::string_view phase, std::string_view name) {
    event_.clear();
    event_.open('{').key("ph").text(phase).key("name").text(name);
    event_.key("pid").number(process_).key("tid").number(thread_);
  }

  void end_event() {
    file_.write(std::exchange(separator_, ","));
    file_.write(event_.close('}').bytes());
  }

  const RunRecord& run_;
  AtomicFile& file_;
  JsonText event_;
  const char* separator_ = "";
  int process_ = 0;
  int thread_ = 0;
};

}  // namespace

void write_trace(const RunRecord& run, AtomicFile& file) { Trace(run, file).write(); }

}  // namespace coord::report
