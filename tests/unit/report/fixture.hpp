#pragma once

#include <gmock/gmock.h>

#include "common/base/files.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::report {

/// A run on one node with two GPUs, built event by event, and its output folder.
class ReportedRun : public testing::Test {
 protected:
  ReportedRun() {
    run.apply(event::RunStarted{.id = "run", .out = out});
    run.apply(event::NodeJoined{.offer = {.name = "node", .devices = {{.index = 0}, {.index = 1}}}});
  }

  static Job job(const std::string& file, const std::string& variant = "") {
    return {.variant = variant, .launch = {.file = file}};
  }

  void plan(std::vector<Job> jobs) { run.apply(event::Planned{.plan = {.jobs = std::move(jobs)}}); }

  AttemptId start(JobId job, Lease lease = {.devices = {0}}) {
    const auto attempt = static_cast<AttemptId>(run.attempts.size());
    run.apply(event::AttemptStarted{.attempt = attempt, .job = job, .lease = std::move(lease)});
    return attempt;
  }

  /// A test of the class "C" that ran in a new attempt, with these tries.
  void add_test(JobId job, const std::string& name, const std::vector<Result>& tries) {
    const auto test = static_cast<TestIndex>(run.jobs.at(job).cases.size());
    const AttemptId attempt = start(job);
    run.apply(event::CasesAdded{.job = job, .cases = {{.id = name, .classname = "C", .name = name}}});
    for (const Result& result : tries) {
      run.apply(event::TestEnded{.job = job, .test = test, .attempt = attempt, .result = result});
    }
  }

  TempFolder folder;
  fs::path out = folder.path() / "out";
  RunRecord run;
};

}  // namespace coord::report
