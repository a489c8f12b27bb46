#include "coordinator/suite/drafts.hpp"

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

Recipe cook(const std::vector<const Setting*>& settings, const Request& request) {
  Recipe recipe{.job = {.launch = {.extra_args = request.extra_args, .poison = default_poison}}};
  for (const Setting* setting : settings) setting->apply(recipe);
  Launch& launch = recipe.job.launch;
  if (!recipe.runner_stated && !launch.command.empty()) launch.runner = Runner::command;
  if (launch.runner == Runner::pytest || launch.runner == Runner::script) launch.command.clear();
  return recipe;
}

class Drafter {
 public:
  Drafter(const Config& config, const Request& request, Strings architectures, const Strings& files)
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

  Drafts of_job(const NamedJob& job) const {
    Drafts drafts = in_each_variant(job.name, {&job.settings});
    for (Draft& draft : drafts) {
      draft.has_file = false;
      if (draft.job.launch.command.empty()) {
        throw Error(R"({}: the job '{}' needs a `command`, with the runner "command" or "gtest")", job.origin,
                    job.name);
      }
    }
    return drafts;
  }

  Drafts of_file(const std::string& file) const {
    const std::vector<Match> matches = matches_of(file);
    std::vector<const Match*> parts;
    for (const Match& match : matches) {
      if (!match.tests) continue;
      std::erase_if(parts, [&](const Match* earlier) { return same_tests(*earlier->tests, *match.tests); });
      parts.push_back(&match);
    }
    Drafts drafts = in_each_variant(file, layers_of(matches, nullptr));
    for (std::size_t index = 0; index < parts.size(); ++index) {
      set_apart(*parts[index], static_cast<int>(index) + 1,
                in_each_variant(file, layers_of(matches, parts[index])), drafts);
    }
    return drafts;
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

  /// Moves the part's tests from the file's `drafts` to `own`, and adds those.
  static void set_apart(const Match& part, int number, Drafts own, Drafts& drafts) {
    for (Draft& draft : drafts) {
      if (draft.job.launch.collects()) {
        draft.job.launch.selection.none_of.push_back(*part.tests);
      } else {
        // It runs whole, these tests included.
        std::erase_if(own, [&](const Draft& twin) { return twin.job.variant == draft.job.variant; });
      }
    }
    for (Draft& draft : own) {
      if (!draft.job.launch.collects()) {
        throw Error(
            "{}: a command or a wrapper runs {} whole, so this rule cannot set tests apart. Use `args`",
            part.rule->origin, draft.job.label());
      }
      draft.part_rule = part.rule;
      draft.job.part = number;
      draft.job.launch.selection.all_of.push_back(*part.tests);
      drafts.push_back(std::move(draft));
    }
  }

  Drafts in_each_variant(const std::string& name, const Layers& layers) const {
    std::vector<const Setting*> shared;
    append(shared, config_.defaults.values);
    append(shared, request_.overrides);
    const auto* variants = &config_.defaults.variants;
    for (const Settings* layer : layers) {
      append(shared, layer->values);
      if (layer->variants) variants = &layer->variants;
    }
    Drafts drafts;
    if (!*variants || (*variants)->empty()) {
      add_variant(name, Variant{}, shared, drafts);
    } else {
      for (const Variant& variant : **variants) add_variant(name, variant, shared, drafts);
    }
    return drafts;
  }

  void add_variant(const std::string& name, const Variant& variant, std::vector<const Setting*> settings,
                   Drafts& drafts) const {
    append(settings, variant.settings);
    append(settings, request_.env);
    Recipe recipe = cook(settings, request_);
    recipe.job.launch.file = name;
    recipe.job.variant = variant.name;
    recipe.job.has_own_args = recipe.job.launch.args != default_args_;
    Draft draft{
        .job = std::move(recipe.job), .stated_variant = variant.name, .settings = std::move(settings)};
    require_command(draft);
    if (!recipe.each_arch || architectures_.empty()) return add_unique(std::move(draft), drafts);
    for (const std::string& arch : architectures_) {
      Draft copy = draft;
      copy.job.variant = variant.name.empty() ? arch : variant.name + "-" + arch;
      copy.job.needs.when.all_of.push_back({.arch = {arch}});
      add_unique(std::move(copy), drafts);
    }
  }

  static void add_unique(Draft draft, Drafts& drafts) {
    if (std::ranges::any_of(drafts,
                            [&](const Draft& other) { return other.job.variant == draft.job.variant; })) {
      throw Error("two variants come out as {}. Rename the one without `each`", draft.job.label());
    }
    drafts.push_back(std::move(draft));
  }

  static void require_command(const Draft& draft) {
    if (draft.job.launch.runner != Runner::command || !draft.job.launch.command.empty()) return;
    const auto runner = std::find_if(draft.settings.rbegin(), draft.settings.rend(),
                                     [](const Setting* setting) { return setting->key == "runner"; });
    throw Error(R"({}: the runner "command" needs a `command` for {}, such as ["sh", "{{file}}"])",
                (*runner)->origin, draft.job.label());
  }

  const Config& config_;
  const Request& request_;
  Strings default_args_;
  Strings architectures_;
  std::map<const Rule*, std::vector<TestPattern>> tests_of_;
};

}  // namespace

bool Draft::matches(const FilePattern& pattern) const {
  return pattern.covers(job.file(), job.variant) ||
         (stated_variant != job.variant && pattern.covers(job.file(), stated_variant));
}

void Draft::leave_out(std::string reason) {
  if (selected()) left_out = std::move(reason);
}

Drafts make_drafts(const Config& config, const Request& request, Strings architectures, Catalog& catalog) {
  const Drafter drafter(config, request, std::move(architectures), catalog.names);
  drafter.check_rules(catalog);
  Drafts drafts;
  drafts.reserve(catalog.names.size());
  for (const std::string& name : catalog.names) {
    const auto job = std::ranges::find(config.jobs, name, &NamedJob::name);
    std::ranges::move(job != config.jobs.end() ? drafter.of_job(*job) : drafter.of_file(name),
                      std::back_inserter(drafts));
  }
  return drafts;
}

Launch default_launch(const Config& config, const Request& request) {
  std::vector<const Setting*> settings;
  append(settings, config.defaults.values);
  append(settings, request.overrides);
  append(settings, request.env);
  return cook(settings, request).job.launch;
}

}  // namespace coord::suite
