#include "coordinator/suite/selection/candidates.hpp"

#include <algorithm>
#include <tuple>

#include "common/base/error.hpp"

namespace coord::suite {
namespace {

/// After these a GPU context fails every further call.
const Strings default_poison{"an illegal memory access was encountered",
                             "an illegal instruction was encountered",
                             "device-side assert triggered",
                             "CUDA error: misaligned address",
                             "unspecified launch failure",
                             "uncorrectable ECC error",
                             "CUDA_ERROR_ILLEGAL_ADDRESS",
                             "HIP error",
                             "Memory access fault by GPU"};

/// A rule that is about the file at hand, and the tests of that file that it sets apart.
struct Match {
  const Rule* rule = nullptr;
  std::optional<TestFilter> tests;
};

bool same_tests(const TestFilter& one, const TestFilter& other) {
  return std::tie(one.patterns, one.k, one.m) == std::tie(other.patterns, other.k, other.m);
}

void append(std::vector<const Setting*>& list, const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) list.push_back(&setting);
}

JobBuilder cook(const std::vector<const Setting*>& settings, const Request& request) {
  JobBuilder builder{.job = {.launch = {.extra_args = request.extra_args, .poison = default_poison}}};
  for (const Setting* setting : settings) setting->apply(builder);
  Launch& launch = builder.job.launch;
  const bool may_be_command = !builder.runner_stated || launch.runner == Runner::ctest;
  if (may_be_command && !launch.command.empty()) launch.runner = Runner::command;
  if (launch.runner == Runner::pytest || launch.runner == Runner::script) launch.command.clear();
  // A script without a test framework never gets past its start, and a wrapper's scripts mostly have none.
  if (launch.runner == Runner::script && !launch.wrapper.empty() &&
      std::ranges::count(settings, "start_timeout", &Setting::key) == 0)
    launch.timeouts.start = std::max(launch.timeouts.start, launch.timeouts.test);
  return builder;
}

class CandidateMaker {
 public:
  CandidateMaker(const Config& config, const Request& request, Strings architectures, const Strings& files)
      : config_(config),
        request_(request),
        default_args_(default_launch(config, request).args),
        architectures_(std::move(architectures)) {
    std::erase(architectures_, "");
    std::ranges::sort(architectures_);
    architectures_.erase(std::unique(architectures_.begin(), architectures_.end()), architectures_.end());
    for (const Rule& rule : config.rules) {
      auto& patterns = tests_of_[&rule];
      for (const std::string& text : rule.tests.value_or(Strings{})) patterns.emplace_back(text, files);
    }
  }

  CandidateJobs of_job(const NamedJob& job) const {
    CandidateJobs candidates = in_each_variant(job.name, {&job.settings});
    for (CandidateJob& candidate : candidates) {
      candidate.has_file = false;
      if (candidate.job.launch.command.empty()) {
        throw Error(R"({}: the job '{}' needs a `command`, with the runner "command", "gtest" or "catch2")",
                    job.origin, job.name);
      }
    }
    return candidates;
  }

  /// It is one test, so a rule is about all of it or none.
  CandidateJobs of_ctest(const std::string& name, const CtestEntry& entry) const {
    Layers layers{&entry.settings};
    for (const Match& match : matches_of(name)) {
      if (!match.tests || entry.matches(name, *match.tests)) layers.push_back(&match.rule->settings);
    }
    CandidateJobs candidates = in_each_variant(name, layers);
    for (CandidateJob& candidate : candidates) candidate.has_file = false;
    return candidates;
  }

  CandidateJobs of_file(const std::string& file) const {
    const std::vector<Match> matches = matches_of(file);
    std::vector<const Match*> parts;
    for (const Match& match : matches) {
      if (!match.tests) continue;
      std::erase_if(parts, [&](const Match* earlier) { return same_tests(*earlier->tests, *match.tests); });
      parts.push_back(&match);
    }
    CandidateJobs candidates = in_each_variant(file, layers_of(matches, nullptr));
    for (std::size_t index = 0; index < parts.size(); ++index) {
      set_apart(*parts[index], static_cast<int>(index) + 1,
                in_each_variant(file, layers_of(matches, parts[index])), candidates);
    }
    return candidates;
  }

  void check_rules(Catalog& catalog) const {
    for (const Rule& rule : config_.rules) {
      const auto warn_unless = [&](const std::string& origin, const std::string& text, const auto& covers) {
        if (catalog.complete && std::ranges::none_of(catalog.files, covers)) {
          catalog.warnings.push_back(fmt::format("{}: the rule for '{}' matches no file", origin, text));
        }
      };
      for (const FilePattern& pattern : rule.files.value_or(FilePatterns{})) {
        const auto covers = [&](const std::string& file) { return pattern.covers(file); };
        const auto names = [&](const std::string& file) { return pattern.names(file); };
        if (std::ranges::none_of(catalog.files, covers) && std::ranges::any_of(catalog.files, names)) {
          throw Error(
              "{}: '{}' names a variant, and a rule is about whole files. Put its keys in that variant",
              pattern.origin(), pattern.text());
        }
        warn_unless(pattern.origin(), pattern.text(), covers);
      }
      for (const TestPattern& test : tests_of_.at(&rule)) {
        warn_unless(rule.origin, test.text(), [&](const std::string& file) { return test.concerns(file); });
      }
    }
  }

 private:
  using Layers = std::vector<const Settings*>;

  std::vector<Match> matches_of(const std::string& file) const {
    std::vector<Match> matches;
    const auto covers = [&](const FilePattern& pattern) { return pattern.covers(file); };
    for (const Rule& rule : config_.rules) {
      if (rule.files && std::ranges::none_of(*rule.files, covers)) continue;
      TestFilter tests = rule.expressions;
      for (const TestPattern& test : tests_of_.at(&rule)) {
        if (test.concerns(file)) std::ranges::move(test.patterns(), std::back_inserter(tests.patterns));
      }
      if (rule.tests && tests.patterns.empty()) continue;
      matches.push_back({&rule, rule.sets_tests_apart() ? std::optional(std::move(tests)) : std::nullopt});
    }
    return matches;
  }

  static Layers layers_of(const std::vector<Match>& matches, const Match* part) {
    Layers layers;
    for (const Match& match : matches) {
      if (!match.tests || (part != nullptr && same_tests(*match.tests, *part->tests))) {
        layers.push_back(&match.rule->settings);
      }
    }
    return layers;
  }

  /// Moves the part's tests from the file's `candidates` to `own`, and adds those.
  static void set_apart(const Match& part, int number, CandidateJobs own, CandidateJobs& candidates) {
    for (CandidateJob& candidate : candidates) {
      if (candidate.job.launch.collects()) {
        candidate.job.launch.selection.none_of.push_back(*part.tests);
      } else {
        // It runs whole, these tests included.
        std::erase_if(own,
                      [&](const CandidateJob& twin) { return twin.job.variant == candidate.job.variant; });
      }
    }
    for (CandidateJob& candidate : own) {
      if (!candidate.job.launch.collects()) {
        throw Error("{}: a command runs {} whole, so this rule cannot set tests apart. Use `args`",
                    part.rule->origin, candidate.job.label());
      }
      candidate.part_rule = part.rule;
      candidate.job.part = number;
      candidate.job.launch.selection.all_of.push_back(*part.tests);
      candidates.push_back(std::move(candidate));
    }
  }

  CandidateJobs in_each_variant(const std::string& name, const Layers& layers) const {
    std::vector<const Setting*> shared;
    append(shared, config_.defaults.values);
    append(shared, request_.overrides);
    const auto* variants = &config_.defaults.variants;
    for (const Settings* layer : layers) {
      append(shared, layer->values);
      if (layer->variants) variants = &layer->variants;
    }
    CandidateJobs candidates;
    if (!*variants || (*variants)->empty()) {
      add_variant(name, Variant{}, shared, candidates);
    } else {
      for (const Variant& variant : **variants) add_variant(name, variant, shared, candidates);
    }
    return candidates;
  }

  void add_variant(const std::string& name, const Variant& variant, std::vector<const Setting*> settings,
                   CandidateJobs& candidates) const {
    append(settings, variant.settings);
    append(settings, request_.env);
    JobBuilder builder = cook(settings, request_);
    builder.job.launch.file = name;
    builder.job.variant = variant.name;
    const Runner runner = builder.job.launch.runner;
    if (builder.job.needs.nodes > 1 && (runner == Runner::catch2 || runner == Runner::ctest))
      throw Error(
          R"(`nodes` does not work with the runner of {}. Give it a `command`, with the runner "command")",
          name);
    if (!builder.job.launch.wrapper.empty() || builder.job.needs.nodes > 1) builder.job.launch.cold = true;
    builder.job.has_own_args = builder.job.launch.args != default_args_;
    CandidateJob candidate{
        .job = std::move(builder.job), .stated_variant = variant.name, .settings = std::move(settings)};
    require_command(candidate);
    require_ctest_to_match(candidate);
    require_one_node(candidate);
    if (!builder.each_arch || architectures_.empty()) return add_unique(std::move(candidate), candidates);
    for (const std::string& arch : architectures_) {
      CandidateJob copy = candidate;
      copy.job.variant = variant.name.empty() ? arch : variant.name + "-" + arch;
      copy.job.needs.when.all_of.push_back({.arch = {arch}});
      add_unique(std::move(copy), candidates);
    }
  }

  static void add_unique(CandidateJob candidate, CandidateJobs& candidates) {
    if (std::ranges::any_of(candidates, [&](const CandidateJob& other) {
          return other.job.variant == candidate.job.variant;
        })) {
      throw Error("two variants come out as {}. Rename the one without `each`", candidate.job.label());
    }
    candidates.push_back(std::move(candidate));
  }

  static void require_ctest_to_match(const CandidateJob& candidate) {
    const Launch& launch = candidate.job.launch;
    if (launch.ctest.has_value() == (launch.runner == Runner::ctest)) return;
    const auto cause = std::find_if(
        candidate.settings.rbegin(), candidate.settings.rend(),
        [](const Setting* setting) { return setting->key == "runner" || setting->key == "command"; });
    throw Error(
        R"({}: the runner "ctest" is for all tests of a build folder, and for nothing else. Set it in [suite], and give {} {})",
        (*cause)->origin, candidate.job.label(),
        launch.ctest ? "no other `runner` or `command`" : "a `command` or another runner");
  }

  static void require_one_node(const CandidateJob& candidate) {
    const Job& job = candidate.job;
    if (job.needs.nodes == 1 || (job.launch.runner != Runner::ctest && job.launch.runner != Runner::catch2))
      return;
    const auto nodes = std::find_if(candidate.settings.rbegin(), candidate.settings.rend(),
                                    [](const Setting* setting) { return setting->key == "nodes"; });
    throw Error(
        R"({}: the runners "ctest" and "catch2" cannot run {} on several nodes. Make it a [[job]] with a `command`)",
        (*nodes)->origin, job.label());
  }

  static void require_command(const CandidateJob& candidate) {
    if (candidate.job.launch.runner != Runner::command || !candidate.job.launch.command.empty()) return;
    const auto runner = std::find_if(candidate.settings.rbegin(), candidate.settings.rend(),
                                     [](const Setting* setting) { return setting->key == "runner"; });
    throw Error(R"({}: the runner "command" needs a `command` for {}, such as ["sh", "{{file}}"])",
                (*runner)->origin, candidate.job.label());
  }

  const Config& config_;
  const Request& request_;
  Strings default_args_;
  Strings architectures_;
  std::map<const Rule*, std::vector<TestPattern>> tests_of_;
};

}  // namespace

bool CandidateJob::matches(const FilePattern& pattern) const {
  return pattern.covers(job.file(), job.variant) ||
         (stated_variant != job.variant && pattern.covers(job.file(), stated_variant));
}

void CandidateJob::leave_out(std::string reason) {
  if (selected()) left_out = std::move(reason);
}

CandidateJobs make_candidates(const Config& config, const Request& request, Strings architectures,
                              Catalog& catalog) {
  const CandidateMaker maker(config, request, std::move(architectures), catalog.names);
  maker.check_rules(catalog);
  CandidateJobs candidates;
  candidates.reserve(catalog.names.size());
  for (const std::string& name : catalog.names) {
    const auto job = std::ranges::find(config.jobs, name, &NamedJob::name);
    std::ranges::move(job != config.jobs.end() ? maker.of_job(*job)
                      : catalog.ctest          ? maker.of_ctest(name, catalog.ctest->tests.at(name))
                                               : maker.of_file(name),
                      std::back_inserter(candidates));
  }
  return candidates;
}

Launch default_launch(const Config& config, const Request& request) {
  std::vector<const Setting*> settings;
  append(settings, config.defaults.values);
  append(settings, request.overrides);
  append(settings, request.env);
  return cook(settings, request).job.launch;
}

}  // namespace coord::suite
