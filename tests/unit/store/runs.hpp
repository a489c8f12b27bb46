#pragma once

#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "coordinator/record/run_record.hpp"

namespace coord::store::testing {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline Job job_of(std::string file, std::string variant = "") {
  return {.variant = std::move(variant), .launch = {.file = std::move(file)}};
}

/// The message of the `Error` that `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// One test of a made-up run.
struct Ran {
  std::string name;
  std::vector<Result> tries;  ///< None if the run never got to it.
  NodeId node = 0;
};

inline Result passed(double seconds) { return {.duration = Seconds(seconds)}; }
inline Result failed(double seconds) { return {.outcome = Outcome::failed, .duration = Seconds(seconds)}; }
inline Result ended_by(const char* type, double seconds) {
  return {.outcome = Outcome::error, .duration = Seconds(seconds), .type = type};
}

/// A run of one job on "node-0" and "node-1", which have a GPU each.
inline std::vector<Event> events_of(const Job& job, const std::vector<Ran>& tests,
                                    const std::string& arch = "gfx942", const Usage& usage = {}) {
  static int runs = 0;
  std::vector<Event> events{event::RunStarted{.id = std::to_string(++runs), .unix_time = unix_now()},
                            event::Planned{.plan = {.jobs = {job}}}};
  for (const NodeId node : {0, 1}) {
    const Offer offer{.name = fmt::format("node-{}", node), .devices = {{.arch = arch}}};
    events.emplace_back(event::NodeJoined{.node = node, .offer = offer});
    events.emplace_back(event::AttemptStarted{.attempt = node, .node = node, .lease = {.devices = {0}}});
  }
  event::CasesAdded collected{.digest = "digest"};
  for (const Ran& test : tests) collected.cases.push_back({.id = job.file() + "::" + test.name});
  events.emplace_back(std::move(collected));

  for (TestIndex index = 0; index < tests.size(); ++index) {
    for (const Result& result : tests[index].tries) {
      events.emplace_back(event::TestEnded{.test = index,
                                           .attempt = tests[index].node,
                                           .at = Seconds(1),
                                           .result = result,
                                           .will_rerun = &result != &tests[index].tries.back()});
    }
  }
  events.emplace_back(event::AttemptEnded{.at = Seconds(1), .usage = usage});
  events.emplace_back(event::RunEnded{.at = Seconds(1)});
  return events;
}

inline RunRecord record_of(const std::vector<Event>& events) {
  RunRecord run;
  for (const Event& event : events) run.apply(event);
  return run;
}

}  // namespace coord::store::testing
