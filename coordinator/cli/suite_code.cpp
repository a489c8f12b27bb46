#include "coordinator/cli/suite_code.hpp"

#include <algorithm>
#include <set>

#include "common/tree/file_kinds.hpp"
#include "common/wire/key.hpp"
#include "common/wire/packing.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/suite/config/config.hpp"
#include "coordinator/suite/discovery/file_finder.hpp"

namespace coord::commands {
namespace {

constexpr const char* saved_name = ".code";
/// Names a file that was edited under the run.
constexpr const char* edited_name = ".edited";

struct Saved {
  tree::Checkout checkout;
  std::vector<TreeEntry> job_files;  ///< From the root.
  COORD_FIELDS(checkout, job_files)
};

std::optional<Saved> read_saved(const fs::path& run_folder) try {
  return wire::unpack<Saved>(read_file(run_folder / saved_name));
} catch (const Error&) {
  return std::nullopt;
}

/// When the run last wrote to its journal.
Seconds end_of(const fs::path& run_folder) {
  return std::chrono::file_clock::to_sys(fs::last_write_time(store::journal_in(run_folder)))
      .time_since_epoch();
}

Strings programs_of(const Plan& plan) {
  std::set<std::string> programs;
  for (const Job& job : plan.jobs) {
    if (is_native(job.launch.runner)) programs.insert(job.file());
    if (const auto& test = job.launch.ctest; test && !test->command.empty()) {
      const std::string program = fs::path(test->command.front()).lexically_relative(test->root);
      if (stays_inside(program)) programs.insert(program);
    }
  }
  return {programs.begin(), programs.end()};
}

fs::path folder_of(const RunSetup& setup) {
  return fs::path(setup.root).is_absolute() ? setup.root : setup.base;
}

[[noreturn]] void refuse_resume(const RunRecord& run, const std::string& change,
                                std::string_view advice = "Undo that, or start again with") {
  throw Error(
      "cannot resume the run {}, since its results would come from two versions of the code: {}. {} `coord "
      "run`",
      run.started.id, change, advice);
}

}  // namespace

SuiteCode::SuiteCode(const RunOptions& options, const suite::Suite& suite, const fs::path& state)
    : options_(options),
      suite_(suite),
      folder_(folder_of(suite.setup())),
      left_out_{state, options.cluster.link.key.value_or(wire::default_key_file())} {
  if (options.out) left_out_.push_back(fs::absolute(*options.out));
}

std::string SuiteCode::from_folder(const fs::path& path) const {
  return fs::absolute(path).lexically_normal().lexically_relative(folder_);
}

Strings SuiteCode::test_files() const {
  std::set<std::string> paths;
  for (const std::string& file : suite_.expected_files()) {
    paths.insert(from_folder(suite_.root() / file));
    for (fs::path above = file; !above.empty();) {
      above = above.parent_path();
      paths.insert(from_folder(suite_.root() / above / "conftest.py"));
    }
  }
  std::erase_if(paths, [](const std::string& path) { return !stays_inside(path); });
  return {paths.begin(), paths.end()};
}

const tree::Snapshot& SuiteCode::snapshot() {
  if (const RunSetup setup = suite_.setup(); fs::path(setup.root).is_absolute()) {
    throw Error("--sync sends {}, and the root {} lies outside it. Run from a folder that holds the root",
                setup.base, setup.root);
  }
  const fs::path cache = tree::default_cache_folder();
  tree::ScanRules rules{.left_out = left_out_, .wanted = test_files()};
  rules.left_out.push_back(cache);
  // Agents that build their own programs must not get this machine's.
  if (!suite_.config().prepare.empty())
    std::erase_if(rules.wanted, [&](const std::string& path) { return tree::is_compiled(folder_ / path); });
  suite::FileFinder finder(folder_);
  for (const std::string& pattern : options_.cluster.sync_also) {
    const Strings found = finder.find(pattern);
    if (found.empty()) throw Error("--sync-also '{}' matches no file under {}", pattern, folder_.string());
    rules.wanted.insert(rules.wanted.end(), found.begin(), found.end());
  }
  snapshot_.emplace(folder_, rules, cache / "outgoing");
  checkout();
  return *snapshot_;
}

void SuiteCode::read_ahead() {
  if (checkout_ || reading_.valid()) return;
  // No agent reads these, and a resumed run has its own copy of coord.toml.
  Strings left_out{from_folder(options_.suite.config.value_or("coord.toml"))};
  if (const auto& file = options_.estimates.history) left_out.push_back(from_folder(*file));
  if (const auto& file = options_.launch.host_file; file.is_set())
    left_out.push_back(from_folder(file.value));
  std::error_code ignored;
  for (const fs::path& path : left_out_) left_out.push_back(from_folder(fs::weakly_canonical(path, ignored)));
  std::erase_if(left_out, [](const std::string& path) { return !stays_inside(path); });
  // What is named like a doctest may be output. If it is a job, `other_job_files` has it.
  Strings tests = test_files();
  std::erase_if(tests, [](const std::string& path) { return path.ends_with(".txt"); });
  reading_ =
      std::async(std::launch::async, tree::read_checkout, folder_, std::move(tests), std::move(left_out));
}

tree::Checkout& SuiteCode::checkout() {
  if (checkout_) return *checkout_;
  read_ahead();
  settle(reading_.get());
  return *checkout_;
}

void SuiteCode::settle(tree::Checkout checkout) {
  watch_.add(folder_, checkout.files);
  checkout_ = std::move(checkout);
}

const std::vector<TreeEntry>& SuiteCode::files() {
  tree::drop_outputs(checkout(), folder_, {.from = began_});
  return checkout().files;
}

std::vector<TreeEntry> SuiteCode::other_job_files(const Plan& plan) {
  // What the agents prepare in their copies is not made in this folder.
  if (snapshot_ && !suite_.config().prepare.empty()) return {};
  std::set<std::string_view> covered;
  for (const TreeEntry& file : snapshot_ ? snapshot_->contents().entries : checkout().files) {
    if (file.role == FileRole::tracked || file.role == FileRole::code) covered.insert(file.path);
  }
  std::set<std::string> files;
  for (const Job& job : plan.jobs) {
    // Each machine may build its own programs.
    if (!is_native(job.launch.runner) && !job.launch.ctest &&
        !covered.contains(from_folder(suite_.root() / job.file())))
      files.insert(job.file());
  }
  return tree::hash_files(suite_.root(), {files.begin(), files.end()});
}

void SuiteCode::save(const fs::path& run_folder, const Plan& plan) {
  files();
  Saved saved{checkout(), other_job_files(plan)};
  std::ranges::move(tree::stamp_files(suite_.root(), programs_of(plan)), std::back_inserter(saved.job_files));
  write_file(run_folder / saved_name, wire::pack(saved));
}

void SuiteCode::restore(const fs::path& run_folder, const RunRecord& run) {
  if (!run.planned) return;
  if (const auto file = try_read_file(run_folder / edited_name))
    refuse_resume(run, *file + " changed while it ran", "Start again with");
  std::optional<Saved> saved = read_saved(run_folder);
  if (!saved) return restore_by_times(run);

  const tree::Period running{run.started.unix_time, end_of(run_folder)};
  auto& [wanted, job_files] = *saved;
  tree::drop_outputs(wanted, folder_, running);
  const tree::Checkout found = tree::read_checkout_like(wanted.fingerprint, folder_);
  auto change = tree::describe_difference(folder_, wanted.files, found.files);
  if (!change) change = tree::describe_difference(suite_.root(), job_files);
  if (change) refuse_resume(run, *change);

  const Strings later = tree::extra_files(wanted, found, folder_, running);
  for (const std::string& file : tree::extra_files(wanted, found, folder_)) {
    if (std::ranges::count(later, file) != 0 || tree::is_found_by_pytest(file))
      refuse_resume(run, file + " is new");
    wanted.fingerprint.left_out.push_back(file);  // A test has written it.
  }
  settle(std::move(wanted));
}

void SuiteCode::restore_by_times(const RunRecord& run) {
  const tree::Period since{.from = run.started.unix_time + run.planned_at};
  for (const TreeEntry& file : checkout().files) {
    if (file.role != FileRole::data && tree::was_written_in(since, folder_ / file.path))
      refuse_resume(run, file.path + " has changed", "Start again with");
  }
}

std::optional<std::string> SuiteCode::note_edits(const fs::path& run_folder) {
  const auto file = watch_.edited_file();
  if (!file) return std::nullopt;
  std::string name = from_folder(*file);
  try {
    write_file(run_folder / edited_name, name);
  } catch (const Error&) {
    // The disk is full. `restore` still sees the edit, unless it is undone.
  }
  return name;
}

void SuiteCode::forget(const fs::path& run_folder) {
  std::error_code ignored;
  fs::remove(run_folder / saved_name, ignored);
}

}  // namespace coord::commands
