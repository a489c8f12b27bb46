#include <algorithm>
#include <cmath>

#include "coordinator/report/formats.hpp"
#include "coordinator/report/json_writer.hpp"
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
  Trace(const RunRecord& run, AtomicFile& file) : run_(run), json_(file) {}

  void write() {
    json_.line([&] {
      json_.field("displayTimeUnit", "ms");
      json_.key("traceEvents").array([&] {
        write_lanes();
        for (const event::Fault& fault : run_.faults) write_fault(fault);
      });
    });
  }

 private:
  void write_lanes() {
    std::string node;
    for (const Lane& lane : lanes_of(run_)) {
      ++thread_;
      if (std::exchange(node, lane.node) != lane.node) {
        // As on Linux, a process has the number of its first thread, and no two threads share one.
        process_ = thread_;
        write_name("process_name", lane.node);
      }
      write_name("thread_name", lane.name);
      Seconds free_from{};
      for (const AttemptId id : lane.attempts) free_from = write_attempt(run_.attempts.at(id), free_from);
    }
  }

  /// Slices must nest exactly, so each one is fitted into what is left for it. Returns its end.
  Seconds write_attempt(const AttemptRecord& attempt, Seconds free_from) {
    const event::AttemptStarted& started = attempt.started;
    const Seconds start = std::max(started.at, free_from);
    const Seconds end = std::max(attempt.ended->at, start);
    write_slice(run_.plan.jobs[started.job].label(), "job", start, end, [&] {
      json_.field("attempt", started.attempt);
      json_.field("purpose", name_of(started.purpose));
      json_.field("tests", attempt.tests.size());
      json_.field("interrupted", attempt.ended->interrupted);
    });
    Seconds reached = start;
    for (const TestIndex index : attempt.tests) {
      const CaseRecord& test = run_.jobs[started.job].cases[index];
      for (const Try& each : test.tries) {
        if (each.attempt != started.attempt || !is_traced(each.result)) continue;
        const Seconds from = std::clamp(each.ended_at - each.result.duration, reached, end);
        reached = std::clamp(each.ended_at, from, end);
        write_slice(test.test.id, "test", from, reached,
                    [&] { json_.field("outcome", name_of(each.result.outcome)); });
      }
    }
    return end;
  }

  bool is_traced(const Result& result) const {
    return run_.counts.cases <= most_tests_traced_whole || is_red(result.outcome) ||
           result.duration >= shortest_traced_test;
  }

  template <class Arguments>
  void write_slice(std::string_view name, std::string_view category, Seconds start, Seconds end,
                   Arguments arguments) {
    json_.object([&] {
      write_head("X", name);
      json_.field("cat", category);
      json_.field("ts", microseconds(start));
      json_.field("dur", microseconds(end) - microseconds(start));
      json_.key("args").object(arguments);
    });
  }

  void write_name(std::string_view kind, std::string_view name) {
    json_.object([&] {
      write_head("M", kind);
      json_.key("args").object([&] { json_.field("name", name); });
    });
  }

  void write_fault(const event::Fault& fault) {
    json_.object([&] {
      write_head("i", fmt::format("{}: {}", fault.node, fault.text));
      json_.field("cat", "fault");
      json_.field("s", "g");
      json_.field("ts", microseconds(fault.at));
    });
  }

  void write_head(std::string_view phase, std::string_view name) {
    json_.field("ph", phase);
    json_.field("name", name);
    json_.field("pid", process_);
    json_.field("tid", thread_);
  }

  const RunRecord& run_;
  JsonWriter json_;
  int process_ = 0;
  int thread_ = 0;
};

}  // namespace

void write_trace(const RunRecord& run, AtomicFile& file) { Trace(run, file).write(); }

}  // namespace coord::report
