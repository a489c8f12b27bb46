#include "agent/runners/gtest/runner.hpp"

#include "agent/runners/gtest/end_checks.hpp"
#include "agent/runners/gtest/session.hpp"
#include "agent/runners/gtest/shared_listing.hpp"

namespace coord::runners {
namespace {

class GtestRunner : public TestProgram {
 public:
  explicit GtestRunner(const WorkerRequest& request)
      : request_(request), command_(request.command, request.folder, [&request](ChildOptions options) {
          if (request.rank) return SharedListing(fs::path(request.folder).parent_path()).replay(options);
          return capture(std::move(options));
        }) {}

  std::string_view framework() const override { return "GoogleTest"; }

  std::vector<ListedTest> list() override {
    if (Captured listing = command_.list(); !listing.ok()) throw ListingFailed("--gtest_list_tests", listing);
    const bool runs_disabled = command_.runs_disabled_tests();
    std::vector<ListedTest> tests;
    for (const GtestCase& test : command_.cases()) {
      tests.push_back(
          {.test = test.in(request_.file), .ids = test.ids_in(request_.file), .suite = test.suite});
      if (test.disabled() && !runs_disabled)
        tests.back().settled = {.outcome = Outcome::skipped, .type = "gtest.skip", .message = "disabled"};
    }
    return tests;
  }

  std::optional<std::string> end_check() const override {
    return end_check_of(fs::path(request_.root) / request_.file, command_.listed());
  }

  bool may_tear_down_suites() const override {
    return may_have_suite_tear_down(fs::path(request_.root) / request_.file);
  }

  std::optional<ExitStatus> run_next(TestList& tests) override { return GtestSession(command_, tests).run(); }

 private:
  const WorkerRequest& request_;
  GtestCommand command_;
};

}  // namespace

std::unique_ptr<TestProgram> gtest_runner(const WorkerRequest& request) {
  return std::make_unique<GtestRunner>(request);
}

}  // namespace coord::runners
