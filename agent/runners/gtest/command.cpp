#include "agent/runners/gtest/command.hpp"

#include <algorithm>
#include <set>

#include "common/model/gtest_ids.hpp"

namespace coord::runners {
namespace {

constexpr std::size_t longest_argument = 100'000;  // Linux takes 128 KiB.

bool fits(std::string_view pattern, std::string_view name) {
  return std::ranges::equal(pattern, name, [](char asked, char is) { return asked == '?' || asked == is; });
}

}  // namespace

GtestCommand::GtestCommand(Strings command, fs::path folder, Capture capture)
    : words_(std::move(command)), folder_(std::move(folder)), capture_(std::move(capture)) {
  // Older versions refuse these flags, so they cannot be overridden as the others are.
  std::erase_if(words_, [](const std::string& word) {
    return word.starts_with("--gtest_brief") || word.starts_with("--gtest_fail_fast");
  });
}

bool GtestCommand::runs_disabled_tests() const {
  const std::string flag = "--gtest_also_run_disabled_tests";
  bool runs = env_value("GTEST_ALSO_RUN_DISABLED_TESTS").value_or("0") != "0";
  for (const std::string& word : words_) {
    if (word.starts_with(flag)) runs = word == flag || !contains("0fF", word.substr(flag.size() + 1, 1));
  }
  return runs;
}

Captured GtestCommand::list() {
  Captured listing = capture_(with({"--gtest_list_tests", report_flag()}));
  auto report = take_report();
  // Some `main` functions fail because no test has run. The real run will show whether it was that.
  if (report && !report->cases.empty() && listing.status && listing.status->code()) listing.status.emplace();
  if (!listing.ok()) return listing;
  listed_ = listing.out;
  cases_ = report ? std::move(report->cases) : printed_cases();
  return listing;
}

/// What looks like a test in a listing of none is a banner.
std::vector<GtestCase> GtestCommand::printed_cases() const {
  std::vector<GtestCase> cases = parse_printed_listing(listed_);
  if (cases.empty()) return cases;
  const auto banners = parse_printed_listing(capture_(with({"--gtest_list_tests", "--gtest_filter=-*"})).out);
  // Unless its `main` replaces the filter too.
  if (banners.size() < cases.size())
    std::erase_if(cases, [&](const GtestCase& test) {
      return std::ranges::count(banners, test.suite, &GtestCase::suite) != 0;
    });
  return cases;
}

ChildOptions GtestCommand::running(GtestBatch& batch) {
  Strings flags = choosing(batch);
  flags.insert(flags.end(), {"--gtest_repeat=1", "--gtest_shuffle=0", "--gtest_color=no"});
  const auto names_report = [](const std::string& word) { return word.starts_with("--gtest_output"); };
  if (!env_value("GTEST_OUTPUT") && std::ranges::none_of(words_, names_report))
    flags.push_back(report_flag());
  return with(flags);
}

Strings GtestCommand::choosing(GtestBatch& batch) {
  if (batch.size() == cases_.size()) return {};
  std::string filter = filter_for(batch);
  if (filter.size() > longest_argument && !flag_file_option().empty()) {
    write_file(flag_file(), filter + "\n");
    filter = flag_file_option();
  }
  while (filter.size() > longest_argument && batch.size() > 1) {
    batch.resize(std::max<std::size_t>(batch.size() * longest_argument / filter.size(), 1));
    filter = filter_for(batch);
  }
  return {filter};
}

std::string GtestCommand::filter_for(const GtestBatch& batch) const {
  Strings wanted;
  Strings names;
  std::set<std::string> inexact;
  for (const GtestCase* test : batch) {
    names.push_back(test->full_name());
    if (contains(wanted.emplace_back(gtest_pattern(test->full_name())), "?")) inexact.insert(wanted.back());
  }
  // "a?b" for "a-b" also selects "a+b", which then has to be taken out again.
  Strings unwanted;
  for (const GtestCase& test : cases_) {
    if (inexact.empty() || std::ranges::binary_search(batch, &test)) continue;
    const std::string name = test.full_name();
    const std::string pattern = gtest_pattern(name, ":*\n");  // Only the first dash is special.
    if (std::ranges::any_of(inexact, [&](const std::string& other) { return fits(other, name); }) &&
        std::ranges::none_of(names, [&](const std::string& other) { return fits(pattern, other); })) {
      unwanted.push_back(pattern);
    }
  }
  return "--gtest_filter=" + join(wanted, ":") + (unwanted.empty() ? "" : "-" + join(unwanted, ":"));
}

/// A build with Abseil has the second spelling only, and may ignore the first. So each is tried on a listing.
const std::string& GtestCommand::flag_file_option() {
  if (flag_file_option_) return *flag_file_option_;
  write_file(flag_file(), "--gtest_filter=-*\n");
  for (const char* spelling : {"--gtest_flagfile=", "--flagfile="}) {
    std::string option = spelling + flag_file().string();
    capture_(with({"--gtest_list_tests", report_flag(), option}));
    const auto report = take_report();
    if (report && report->cases.empty()) return flag_file_option_.emplace(std::move(option));
  }
  return flag_file_option_.emplace();
}

ChildOptions GtestCommand::with(const Strings& flags) const {
  ChildOptions options{.command = words_, .env = own_environment(), .session = Session::shared};
  options.command.insert(options.command.end(), flags.begin(), flags.end());
  for (const char* name : {"GTEST_BRIEF", "GTEST_FAIL_FAST", "GTEST_SHARD_INDEX", "GTEST_TOTAL_SHARDS"}) {
    options.env->erase(name);
  }
  return options;
}

}  // namespace coord::runners
