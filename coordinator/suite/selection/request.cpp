#include "coordinator/suite/selection/request.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/model/placeholders.hpp"
#include "coordinator/suite/discovery/changed_files.hpp"

namespace coord::suite {
namespace {

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// Where "@variant" starts, as a run prints it. An @ may also stand in a name or among a test's parameters.
std::size_t variant_start(const std::string& given, const Config& config) {
  const auto at = given.rfind('@');
  if (at == 0 || at == std::string::npos || given.find_first_of("]/:", at) != std::string::npos)
    return given.size();
  const bool is_name = is_there(given) || std::ranges::count(config.jobs, given, &NamedJob::name) != 0;
  return is_name ? given.size() : at;
}

Target read_target(const std::string& given, const Config& config) {
  const std::string plain = given.substr(0, variant_start(given, config));
  const std::string path = plain.substr(0, is_there(plain) ? std::string::npos : plain.find("::"));
  const std::string suffix = plain.substr(path.size());
  Target target{.given = given, .variant = plain == given ? "" : given.substr(plain.size() + 1)};
  if (std::ranges::count(config.jobs, path, &NamedJob::name) != 0) {
    target.kind = Target::Kind::job;
    target.path = path;
  } else if (is_there(path)) {
    target.kind = fs::is_directory(path) ? Target::Kind::folder : Target::Kind::file;
    target.path = path_from_root(path, config.root);
  } else if (!path.empty() && is_there(config.root / path)) {
    throw Error("there is no {} in the current folder. Did you mean {}?", path,
                fs::proximate(config.root / path).string() + given.substr(path.size()));
  } else {
    throw Error("there is no file or folder '{}'. A PATH counts from the current folder", path);
  }
  if (!suffix.empty()) {
    if (target.kind == Target::Kind::folder)
      throw Error("{} is a folder, but a test's id starts with its file", path);
    target.id = target.path + suffix;
  }
  return target;
}

/// Any text can be the name of a CTest test.
Target read_ctest_target(const std::string& given, const CtestList* list) {
  const auto at = given.rfind('@');
  if (list == nullptr || at == std::string::npos || list->tests.contains(given))
    return {.given = given, .kind = Target::Kind::job, .path = given};
  return {.given = given,
          .kind = Target::Kind::job,
          .path = given.substr(0, at),
          .variant = given.substr(at + 1)};
}

/// Patterns count from the root, but a path that a shell has completed counts from the current folder.
FilePatterns read_option_patterns(const cli::RawValue& option, const Config& config) {
  FilePatterns patterns;
  for (std::string text : option.texts) {
    const bool from_root = fs::path(text).is_relative() &&
                           (is_there(config.root / text) || is_there(config.root / (text + ".py")));
    if (!from_root && !config.is_ctest && is_there(text) &&
        std::ranges::count(config.jobs, text, &NamedJob::name) == 0) {
      text = path_from_root(text, config.root);
    }
    patterns.emplace_back(text == "." ? "**" : text, option.origin, config.groups);
  }
  return patterns;
}

std::optional<FilePattern> read_bound(const cli::RawValue& option, const Config& config) {
  const FilePatterns patterns = read_option_patterns(option, config);
  return patterns.empty() ? std::nullopt : std::optional(patterns.back());
}

std::vector<Setting> read_overrides(const SuiteOptions& options) {
  std::vector<Setting> overrides;
  const auto add = [&](const char* key, const cli::RawValue& option, std::function<void(JobBuilder&)> apply) {
    if (option.is_set())
      overrides.push_back({key, join(option.texts, ", "), option.origin, std::move(apply)});
  };
  const std::string& given = options.python.value;
  if (options.python.is_set() && given.empty()) options.python.refuse("an interpreter");
  const Strings python{escape_braces(contains(given, "/") ? fs::absolute(given).string() : given)};
  add("python", options.python, [=](JobBuilder& builder) { builder.job.launch.python = python; });

  Strings modules = split(join(options.preload.value, ","), ',');
  std::erase(modules, "");
  add("preload", options.preload, [=](JobBuilder& builder) { builder.job.launch.preload = modules; });
  add("cold", options.cold,
      [cold = options.cold.value](JobBuilder& builder) { builder.job.launch.cold = cold; });

  const Seconds timeout = options.timeout.value;
  if (options.timeout.is_set() && timeout <= Seconds::zero()) options.timeout.refuse("a time above zero");
  add("timeout", options.timeout, [=](JobBuilder& builder) { builder.job.launch.timeouts.test = timeout; });
  add("retries", options.retries,
      [retries = options.retries.value](JobBuilder& builder) { builder.job.retries = retries; });
  return overrides;
}

std::vector<Setting> read_env_option(const cli::Given<Strings>& env) {
  std::vector<Setting> settings;
  for (const std::string& text : env.value) {
    const auto equals = text.find('=');
    if (equals == std::string::npos) throw Error("{} takes NAME=VALUE, not '{}'", env.origin, text);
    settings.push_back(env_setting(text.substr(0, equals), text.substr(equals + 1), env.origin));
  }
  return settings;
}

std::vector<TestFilter> read_expression_options(const SuiteOptions& options) {
  std::vector<TestFilter> filters;
  for (const auto* option : {&options.k, &options.m}) {
    for (const std::string& text : option->value) {
      check_expression(text, option->origin);
      if (!trim(text).empty())
        filters.push_back(option == &options.k ? TestFilter{.k = text} : TestFilter{.m = text});
    }
  }
  return filters;
}

std::map<std::string, SkipUse> read_skip_uses(const SuiteOptions& options, const Config& config,
                                              SkipKind kind) {
  const Strings& names = kind == SkipKind::skip ? config.skip_names : config.quarantine_names;
  std::map<std::string, SkipUse> uses;
  const auto read = [&](const cli::Given<Strings>& option, SkipUse use) {
    for (std::string name : option.value) {
      if (std::ranges::count(names, name) == 0) {
        // A variable cannot be present and empty, so it says yes or no instead.
        if (name == "0" || name == "false") continue;
        if (name == "1" || name == "true") name.clear();
        if (!name.empty()) refuse_unknown(option.origin, name_of(kind), name, names);
      }
      if (uses.try_emplace(name, use).first->second != use) {
        throw Error("--only-skipped and --no-skips ask for opposites. Give one of them a skip's name");
      }
    }
  };
  if (kind == SkipKind::skip) read(options.only_skipped, SkipUse::invert);
  read(kind == SkipKind::skip ? options.no_skips : options.no_quarantine, SkipUse::ignore);
  return uses;
}

}  // namespace

bool Target::covers(std::string_view file) const {
  if (kind != Kind::folder) return file == path;
  const std::string way = fs::path(file).lexically_relative(path).string();
  // There is no lexical way down from a folder above the root.
  return way.empty() ? fs::path(path).filename() == ".." : stays_inside(way);
}

SkipUse Request::use_of(const SkipRule& skip) const {
  const auto& uses = skip.kind == SkipKind::skip ? skip_uses : quarantine_uses;
  auto found = uses.find(skip.name);
  if (found == uses.end()) found = uses.find("");
  return found == uses.end() ? SkipUse::apply : found->second;
}

Request read_request(const SuiteOptions& options, const Strings& paths, const Strings& extra_args,
                     const Config& config) {
  Request request{.extra_args = extra_args,
                  .overrides = read_overrides(options),
                  .env = read_env_option(options.env),
                  .include = read_option_patterns(options.include, config),
                  .exclude = read_option_patterns(options.exclude, config),
                  .expressions = read_expression_options(options),
                  .first = read_bound(options.first, config),
                  .last = read_bound(options.last, config),
                  .front = read_option_patterns(options.bring_to_front, config),
                  .last_failed = options.last_failed,
                  .skip_uses = read_skip_uses(options, config, SkipKind::skip),
                  .quarantine_uses = read_skip_uses(options, config, SkipKind::quarantine),
                  .coverage = options.coverage};
  if (const auto& shard = options.shard)
    request.shard = Shard{static_cast<int>(shard->index), static_cast<int>(shard->count)};
  if (config.is_ctest && config.prepare.empty())
    request.ctest = std::make_shared<CtestList>(list_ctest(config, request));
  for (const std::string& path : paths) {
    if (!config.is_ctest) request.targets.push_back(read_target(path, config));
    if (config.is_ctest && path != ".")
      request.targets.push_back(read_ctest_target(path, request.ctest.get()));
  }
  if (const auto& ref = options.changed_first; ref.is_set())
    request.changed = changed_files(config.root, ref.value, ref.origin, request.warnings);
  return request;
}

std::string path_from_root(const fs::path& given, const fs::path& root) {
  // A link inside the root keeps its own name, as it does in pytest's ids.
  const fs::path absolute = fs::absolute(given);
  fs::path way = absolute.lexically_normal().lexically_relative(root);
  if (!stays_inside(way.string()))
    way = fs::weakly_canonical(absolute).lexically_relative(fs::canonical(root));
  return std::string(plain_path(way.string()));
}

}  // namespace coord::suite
