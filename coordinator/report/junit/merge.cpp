#include "coordinator/report/junit/merge.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/junit/reader.hpp"
#include "coordinator/report/folder/output_claim.hpp"
#include "coordinator/report/folder/run_files.hpp"
#include "coordinator/report/junit/piece_check.hpp"
#include "coordinator/report/junit/shard_check.hpp"
#include "coordinator/report/reports.hpp"

namespace coord::report {
namespace {

/// A run's artifacts are passed over, since they may repeat its tests.
void find_reports(const fs::path& folder, std::vector<fs::path>& found) {
  const bool has_junit = fs::exists(folder / junit_name);
  const bool of_run = !owner_of(folder).empty() || fs::exists(folder / file_list_name) ||
                      (has_junit && fs::exists(folder / results_name));
  if (of_run && !has_junit) {
    throw Error("{}: the run has written no {}. If it has stopped, `coord report` does", folder.string(),
                junit_name);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.is_directory()) {
      if (to_lower(entry.path().extension().string()) == ".xml") found.push_back(entry.path());
    } else if (!entry.is_symlink() && !(of_run && entry.path().filename() == artifacts_folder)) {
      find_reports(entry.path(), found);
    }
  }
}

std::vector<fs::path> files_of(const fs::path& input, const fs::path& out) {
  std::error_code ignored;
  if (!fs::is_directory(input, ignored)) return {input};
  std::vector<fs::path> files;
  try {
    find_reports(input, files);
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot search {}: {}", error.path1().string(), error.code().message());
  }
  std::erase_if(files, [&](const fs::path& file) { return fs::equivalent(file, out, ignored); });
  if (files.empty()) throw Error("{}: the folder holds no .xml file", input.string());
  std::ranges::sort(files);
  return files;
}

Tally copy_suite(const junit::Suite& suite, const fs::path& source, JunitWriter& writer) {
  SuiteHead head{.name = suite.name.empty() ? source.stem().string() : suite.name,
                 .hostname = suite.hostname,
                 .timestamp = suite.timestamp,
                 .properties = suite.properties};
  for (const junit::Case& entry : suite.cases) head.tally.add(entry.result);
  writer.begin_suite(head);
  for (const junit::Case& entry : suite.cases) {
    CaseView view{.classname = entry.test.classname,
                  .name = entry.test.name,
                  .file = entry.file,
                  .line = entry.test.line,
                  .result = entry.result};
    for (const Result& earlier : entry.earlier) view.earlier.push_back(&earlier);
    writer.write_case(std::move(view));
  }
  writer.end_suite(suite.out, suite.err);
  return head.tally;
}

bool has_tests(const junit::Suite& suite) {
  return !suite.cases.empty() &&
         std::ranges::count(suite.properties, std::string_view(empty_property), &Property::name) == 0;
}

/// Runs `step`. Its `Error` is kept, so that one go names all broken inputs.
template <class Step>
void note_refusal(Strings& refusals, Step step) {
  try {
    step();
  } catch (const Error& error) {
    refusals.emplace_back(error.what());
  }
}

void write_merged(const fs::path& out, const Tally& total, const fs::path& suites) {
  make_folders(out.parent_path());
  AtomicFile file(out);
  begin_junit(file, total);
  const Fd source(::open(suites.c_str(), O_RDONLY | O_CLOEXEC));
  std::uintmax_t left = fs::file_size(suites);
  for (std::string piece; left > 0; left -= piece.size()) {
    piece.clear();
    if (read_some(source.get(), piece) == ReadStatus::closed)
      throw Error("cannot read {}: {}", suites.string(), errno_text());
    file.write(piece);
  }
  end_junit(file);
  file.commit();
}

}  // namespace

Merged merge_reports(const MergeOptions& options) {
  Merged merged;
  std::vector<fs::path> files;
  for (const fs::path& input : options.inputs) {
    note_refusal(merged.refusals,
                 [&] { std::ranges::move(files_of(input, options.out), std::back_inserter(files)); });
  }
  merged.files = files.size();

  // The root element comes first and holds the totals, so the suites wait in a file of their own.
  const TempFolder spool;
  const fs::path suites_path = spool.path() / "suites";
  AtomicFile suites(suites_path);
  JunitWriter writer(suites, options.locations);
  ShardCheck shards;
  PieceCheck pieces;
  bool had_tests = false;
  for (const fs::path& file : files) {
    junit::Report report;
    note_refusal(merged.refusals, [&] { report = junit::read_report(file); });
    shards.add(report, file.string());
    pieces.add(report, file.string());
    for (junit::Suite& suite : report.suites) {
      // These long lists serve only this check, whose findings become cases.
      if (options.shards == Shards::complete)
        std::erase_if(suite.properties, [](const Property& each) { return each.name == piece_property; });
      merged.tally.add(copy_suite(suite, file, writer));
      had_tests = had_tests || has_tests(suite);
    }
  }
  if (merged.refusals.empty() && options.shards == Shards::complete) {
    merged.refusals = shards.problems();
    if (merged.refusals.empty()) merged.refusals = pieces.problems();
    for (const junit::Suite& suite : pieces.lost_tests()) {
      merged.tally.add(copy_suite(suite, {}, writer));
      const auto is_error = [](const junit::Case& entry) { return is_red(entry.result.outcome); };
      const auto first = std::ranges::find_if(suite.cases, is_error);
      if (first == suite.cases.end()) continue;
      merged.losses.push_back(fmt::format(
          "{} of {} ran in no shard, such as {}. Not all shards collect the same tests "
          "of that file; with `split = false`, one runs all that it collects",
          counted(std::ranges::count_if(suite.cases, is_error), "test"), suite.name, first->test.name));
      had_tests = true;
    }
  }
  if (!merged.refusals.empty()) return merged;

  // Some of a run's shards may well be empty.
  merged.nothing_to_run = !had_tests && shards.problems().empty();
  merged.of_shards = !shards.empty();
  suites.commit();
  write_merged(options.out, merged.tally, suites_path);
  return merged;
}

}  // namespace coord::report
