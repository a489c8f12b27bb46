#include <gtest/gtest.h>

#include "coordinator/store/history/history.hpp"
#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

class GpuUses : public ::testing::Test {
 protected:
  void learn(const Job& job, const std::string& arch, std::optional<std::uint64_t> peak,
             const Result& second = passed(1)) {
    RunRecord run;
    const Usage usage{.peak_device_bytes = peak, .busy_percent = 20};
    for (Event& event : events_of(job, {{"a", {passed(1)}}, {"b", {second}}}, arch, usage))
      run.apply(std::move(event));
    history_.record(run);
  }

  std::map<std::string, GpuUse> uses_of(const Job& job) {
    return history_.estimates({.jobs = {job}}, "gfx942").front().gpu_use;
  }

  TempFolder state_;
  History history_{state_.path()};
  Job job_{.launch = {.file = "a.py"}, .file_digest = "first"};
};

TEST_F(GpuUses, AreKeptForEachArchitectureUntilTheJobChanges) {
  learn(job_, "gfx942", 100);
  learn(job_, "sm_90", 200);
  learn(job_, "gfx942", std::nullopt);
  EXPECT_EQ(uses_of(job_).at("gfx942").load->device_bytes, 100U);
  EXPECT_EQ(uses_of(job_).at("sm_90").load->device_bytes, 200U);

  Job edited = job_;
  edited.file_digest = "second";
  EXPECT_THAT(uses_of(edited), IsEmpty());
  Job larger = job_;
  larger.launch.env["BATCH"] = "64";
  EXPECT_THAT(uses_of(larger), IsEmpty());
}

TEST_F(GpuUses, OfSomeTestsNeitherStandForTheFileNorLowerItsPeak) {
  Job narrowed = job_;
  narrowed.launch.selection.all_of = {{.k = "a or b"}};
  learn(narrowed, "gfx942", 50);
  EXPECT_EQ(uses_of(narrowed).at("gfx942").load->device_bytes, 50U);
  EXPECT_FALSE(uses_of(job_).at("gfx942").load);
  learn(job_, "gfx942", 100);
  learn(narrowed, "gfx942", 50);
  EXPECT_EQ(uses_of(job_).at("gfx942").load->device_bytes, 100U);
}

TEST_F(GpuUses, HaveASkipThroughAnExportAndUntilTheTestRuns) {
  learn(job_, "gfx942", 100, {.outcome = Outcome::skipped, .type = "pytest.skip", .message = "no bfloat16"});
  const GpuUse own = uses_of(job_).at("gfx942");
  EXPECT_EQ(own.skips.size(), 1U);

  write_file(state_.path() / "export.json", export_timings(history_.timings()));
  const Timings exported = read_timings(state_.path() / "export.json");
  const GpuUse read = estimates({.jobs = {job_}}, "gfx942", &exported).front().gpu_use.at("gfx942");
  EXPECT_EQ(read.skips, own.skips);
  EXPECT_EQ(read.load, own.load);

  learn(job_, "gfx942", 100);
  EXPECT_THAT(uses_of(job_).at("gfx942").skips, IsEmpty());
}

}  // namespace
}  // namespace coord::store::testing
