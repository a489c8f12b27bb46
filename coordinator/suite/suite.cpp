#include "coordinator/suite/suite.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "common/base/digest.hpp"
#include "common/base/glob.hpp"
#include "coordinator/suite/ctest/ctest_order.hpp"
#include "coordinator/suite/ctest/ctest_selection.hpp"
#include "coordinator/suite/discovery/pytest_files.hpp"
#include "coordinator/suite/explain.hpp"
#include "coordinator/suite/selection/selection.hpp"
#include "coordinator/suite/selection/shards.hpp"
#include "coordinator/suite/skips/skip_plan.hpp"

namespace coord::suite {
namespace {

/// A plan whose jobs are still candidates, those that are left out among them.
struct Outline {
  Catalog catalog;
  CandidateJobs candidates;
  Plan plan;
  std::set<fs::path> folders;  ///< Those whose conftest.py belongs to the run.
};

std::set<fs::path> pytest_folders(const CandidateJobs& candidates) {
  std::set<fs::path> folders;
  for (const CandidateJob& candidate : candidates) {
    if (!candidate.selected() || candidate.job.launch.runner != Runner::pytest) continue;
    fs::path folder = fs::path(candidate.job.file()).parent_path();
    while (!folder.empty() && folders.insert(folder).second) folder = folder.parent_path();
  }
  return folders;
}

/// The other shards have files that this one knows only by name.
void note_skips_of_other_shards(const CandidateJobs& candidates, Plan& plan) {
  std::set<std::string_view> own_files;
  for (const CandidateJob& candidate : candidates) {
    if (candidate.selected()) own_files.insert(candidate.job.file());
  }
  for (const CandidateJob& candidate : candidates) {
    if (own_files.contains(candidate.job.file())) continue;
    for (const std::uint32_t number : candidate.job.skips) plan.skips[number].may_match_elsewhere = true;
  }
}

Outline make_outline(const Config& config, const Request& request, const PlanInputs& inputs) {
  Outline outline{.catalog = make_catalog(config, request, inputs.listed)};
  auto& [catalog, candidates, plan, folders] = outline;
  candidates = make_candidates(config, request, inputs.architectures, catalog);
  select_candidates(config, request, inputs.last_failures, catalog, candidates);
  if (catalog.ctest) {
    apply_ctest_filters(*catalog.ctest, candidates);
    select_fixtures(*catalog.ctest, candidates);
  }
  rank_candidates(request, inputs.last_failures, candidates);
  plan_skips(config, request, catalog, candidates, plan);
  folders = pytest_folders(candidates);
  // An empty shard is a success, but an empty selection must not pass for one.
  if (request.shard && std::ranges::any_of(candidates, &CandidateJob::selected)) {
    plan.shard = request.shard;
    plan.shard->digest =
        catalog.ctest ? cut_ctest_shard(*catalog.ctest, *request.shard, inputs.shard_estimate, candidates)
                      : cut_shard(*request.shard, inputs.shard_estimate, config.root, candidates);
    note_skips_of_other_shards(candidates, plan);
    // The shards of a cut file must see the same hooks, or they might find different ties.
    const auto is_piece = [](const CandidateJob& each) {
      return each.job.launch.selection.piece.has_value();
    };
    if (std::ranges::none_of(candidates, is_piece)) folders = pytest_folders(candidates);
  }
  return outline;
}

/// A large program is known by its size and its start, which has its build id.
std::string file_digest(const fs::path& root, const Job& job) {
  constexpr std::size_t most_bytes = std::size_t{2} << 20U;
  std::string start(std::min<std::uint64_t>(job.file_bytes, most_bytes), '\0');
  if (!start.empty())
    std::ifstream(root / job.file(), std::ios::binary).read(start.data(), std::ssize(start));
  return digest_of(fmt::format("{} {}", job.file_bytes, start)).substr(0, 16);
}

Environment passed_variables(const Strings& patterns) {
  Environment passed = own_environment();
  std::erase_if(passed, [&](const auto& variable) {
    const auto matches = [&](const std::string& pattern) {
      return wildcard_matches(pattern, variable.first);
    };
    return std::ranges::none_of(patterns, matches) || is_visibility_variable(variable.first) ||
           variable.first == "COORD_KEY";
  });
  return passed;
}

RunScope scope_of(const std::set<fs::path>& folders, const Request& request, const fs::path& root) {
  RunScope scope;
  for (const Target& target : request.targets) {
    if (target.kind != Target::Kind::job) scope.paths.push_back(target.path);
    if (!target.id.empty()) scope.ids.push_back(target.id);
  }
  for (const fs::path& folder : folders) {
    if (std::error_code ignored; fs::exists(root / folder / "conftest.py", ignored))
      scope.conftests.push_back(folder / "conftest.py");
  }
  return scope;
}

std::string why_unknown(const std::string& file, const Config& config, const Catalog& catalog) {
  std::error_code ignored;
  if (config.is_ctest || !fs::is_regular_file(config.root / file, ignored)) {
    throw Error("there is no file or job '{}'. {}", file,
                catalog.names.empty() ? "The suite is empty"
                                      : fmt::format("Did you mean '{}'?", nearest_word(file, catalog.names)));
  }
  if (config.files) return "no pattern of `files` matches it";
  return catalog.complete ? "pytest does not collect it (see its testpaths, python_files and ignore settings)"
                          : "pytest does not collect it from any PATH";
}

}  // namespace

Suite::Suite(Config config, const SuiteOptions& options, const Strings& paths, const Strings& extra_args)
    : config_(std::make_unique<Config>(std::move(config))),
      request_(std::make_unique<Request>(read_request(options, paths, extra_args, *config_))) {
  // Mistakes show now, before any agent is awaited, unless files are yet to be listed or built.
  if (!paths_to_list() && config_->prepare.empty()) {
    Catalog catalog = make_catalog(*config_, *request_, {});
    make_candidates(*config_, *request_, {}, catalog);
  }
}

Suite::Suite(Suite&&) noexcept = default;
Suite& Suite::operator=(Suite&&) noexcept = default;
Suite::~Suite() = default;

const fs::path& Suite::root() const { return config_->root; }

RunSetup Suite::setup() const {
  const std::string from_base = root().lexically_relative(config_->base).string();
  const Launch defaults = default_launch(*config_, *request_);
  const bool is_compiled = is_native(defaults.runner) || defaults.runner == Runner::ctest;
  return {.base = config_->base.string(),
          .root = stays_inside(from_base) ? from_base : root().string(),
          .defaults = defaults,
          .passed_env = passed_variables(config_->pass_env),
          .prepare = config_->prepare,
          .checks = config_->checks,
          .coverage = request_->coverage,
          .needs_python = !is_compiled || config_->mentions_python || defaults.python != Launch{}.python ||
                          request_->coverage || paths_to_list().has_value()};
}

std::optional<Strings> Suite::paths_to_list() const { return folders_to_list(*config_, *request_); }

Strings Suite::expected_files() const {
  const auto to_list = paths_to_list();
  Strings listed = to_list ? pytest_files(root(), *to_list) : Strings{};
  try {
    const Catalog catalog = make_catalog(*config_, *request_, listed);
    return catalog.ctest ? catalog.ctest->programs() : catalog.files;
  } catch (const Error&) {
    return listed;  // If the others never come, planning says so.
  }
}

Planning Suite::plan(const PlanInputs& inputs) const {
  auto [catalog, candidates, plan, folders] = make_outline(*config_, *request_, inputs);
  plan.jobs.reserve(candidates.size());
  for (CandidateJob& candidate : candidates) {
    if (!candidate.selected()) continue;
    std::error_code missing;
    const std::uintmax_t bytes = fs::file_size(root() / candidate.job.file(), missing);
    candidate.job.file_bytes = candidate.has_file && !missing ? bytes : 0;
    if (!inputs.architectures.empty()) candidate.job.file_digest = file_digest(root(), candidate.job);
    plan.jobs.push_back(std::move(candidate.job));
  }
  if (catalog.ctest) order_ctest_jobs(*catalog.ctest, plan.jobs);
  plan.scope = scope_of(folders, *request_, root());
  return {std::move(plan), std::move(catalog.warnings)};
}

std::string Suite::explain(const std::string& file, const PlanInputs& inputs) const {
  const Outline outline = make_outline(*config_, *request_, inputs);
  std::error_code ignored;
  const std::string name =
      !config_->is_ctest && fs::is_regular_file(file, ignored) ? path_from_root(file, root()) : file;
  const FilePattern pattern(name, "--explain", config_->groups);
  std::string text;
  for (const CandidateJob& candidate : outline.candidates) {
    if (!candidate.matches(pattern)) continue;
    text += explain_candidate(candidate, outline.plan.skips, root(),
                              static_cast<int>(inputs.architectures.size()));
  }
  if (text.empty())
    text = fmt::format("{} is left out: {}\n", name, why_unknown(name, *config_, outline.catalog));
  return printable(text);
}

}  // namespace coord::suite
