// nightly STATE NIGHTS FILES TESTS_PER_FILE: records generated nightly runs, as `coord run` does at its end.

#include <random>

#include "coordinator/store/history/history.hpp"

namespace coord {
namespace {

constexpr NodeId node_count = 16;
constexpr Seconds day{24 * 3600};

/// One attempt for each file, on nodes in turn. Its tests have no tries yet.
RunRecord planned_run(JobId files, TestIndex tests) {
  RunRecord run;
  event::Planned planned;
  for (JobId file = 0; file < files; ++file)
    planned.plan.jobs.push_back(
        {.launch = {.file = fmt::format("test/inductor/test_operators_{}.py", file)}});
  run.apply(std::move(planned));
  for (NodeId node = 0; node < node_count; ++node) {
    run.apply(event::NodeJoined{
        .node = node,
        .offer = {.name = fmt::format("gpu-node-{:02}", node), .devices = {{.arch = "gfx942"}}}});
  }
  for (JobId file = 0; file < files; ++file) {
    run.apply(event::AttemptStarted{
        .attempt = file, .job = file, .node = file % node_count, .lease = {.devices = {0}}});
    event::CasesAdded added{.job = file, .digest = "digest"};
    for (TestIndex test = 0; test < tests; ++test) {
      added.cases.push_back(
          {.id = fmt::format("{}::TestCommonCUDA::test_noncontiguous_samples_op{}_cuda_float32",
                             run.plan.jobs[file].file(), test)});
    }
    run.apply(std::move(added));
  }
  return run;
}

/// One test in 200 is flaky, and fails a tenth of its first tries. Any other does so once in 1,000 nights,
/// and once in 5,000 it breaks for a week.
class Nights {
 public:
  Nights(JobId files, TestIndex tests) : run_(planned_run(files, tests)), broken_until_(run_.counts.cases) {}

  const RunRecord& next(Seconds unix_time) {
    run_.started = {.id = format_utc(unix_time, "%Y%m%d-%H%M%S-000-abcd"),
                    .unix_time = unix_time,
                    .commit = fmt::format("{:08x}{:032x}", random_(), ++night_)};
    std::size_t number = 0;
    for (JobId file = 0; file < run_.jobs.size(); ++file) {
      run_.attempts.at(file).started.node = random_() % node_count;
      for (CaseRecord& test : run_.jobs[file].cases) run_test(test, number++, file);
    }
    return run_;
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }

  void run_test(CaseRecord& test, std::size_t number, AttemptId attempt) {
    if (one_in(5000)) broken_until_[number] = night_ + 7;
    const bool broken = night_ < broken_until_[number];
    const bool flakes = !broken && one_in(number % 200 == 0 ? 10 : 1000);
    test.settled = true;
    test.tries.resize(flakes ? 2 : 1);
    for (Try& one : test.tries) {
      one.attempt = attempt;
      one.result.outcome = broken || &one != &test.tries.back() ? Outcome::failed : Outcome::passed;
      one.result.duration = Seconds(static_cast<double>(number % 997 + random_() % 100) / 1000);
    }
  }

  RunRecord run_;
  std::vector<int> broken_until_;
  std::minstd_rand random_;
  int night_ = 0;
};

}  // namespace
}  // namespace coord

int main(int count, char** words) try {
  using namespace coord;
  if (count != 5) throw Error("usage: nightly STATE NIGHTS FILES TESTS_PER_FILE");
  store::History history(words[1]);
  Nights nights(std::stoi(words[3]), std::stoi(words[4]));
  for (int left = std::stoi(words[2]); left > 0; --left) history.record(nights.next(unix_now() - left * day));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "nightly: {}\n", error.what());
  return 2;
}
