#include "coordinator/suite/request.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/model/placeholders.hpp"
#include "coordinator/suite/changed_files.hpp"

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

/// Patterns count from the root, but a path that a shell has completed counts from the current folder.
FilePatterns read_option_patterns(const cli::Arguments& arguments, const std::string& name,
                                  const Config& config) {
  FilePatterns patterns;
  for (std::string text : arguments.list(name)) {
    const bool from_root = fs::path(text).is_relative() &&
                           (is_there(config.root / text) || is_there(config.root / (text + ".py")));
    if (!from_root && is_there(text) && std::ranges::count(config.jobs, text, &NamedJob::name) == 0) {
      text = path_from_root(text, config.root);
    }
    patterns.emplace_back(text == "." ? "**" : text, arguments.options.at(name).origin, config.groups);
  }
  return patterns;
}

std::optional<FilePattern> read_bound(const cli::Arguments& arguments, const std::string& name,
                                      const Config& config) {
  const FilePatterns patterns = read_option_patterns(arguments, name, config);
  return patterns.empty() ? std::nullopt : std::optional(patterns.back());
}

std::vector<Setting> read_overrides(const cli::Arguments& arguments) {
  std::vector<Setting> overrides;
  const auto add = [&](const std::string& name, std::function<void(Recipe&)> apply) {
    overrides.push_back(
        {name, join(arguments.list(name), ", "), arguments.options.at(name).origin, std::move(apply)});
  };
  if (const auto given = arguments.text("python")) {
    if (given->empty()) arguments.refuse("python", "an interpreter");
    const std::string path = contains(*given, "/") ? fs::absolute(*given).string() : *given;
    const Strings python{escape_braces(path)};
    add("python", [=](Recipe& recipe) { recipe.job.launch.python = python; });
  }
  if (arguments.has("preload")) {
    Strings modules = split(join(arguments.list("preload"), ","), ',');
    std::erase(modules, "");
    add("preload", [=](Recipe& recipe) { recipe.job.launch.preload = modules; });
  }
  if (arguments.has("cold")) {
    add("cold", [cold = arguments.flag("cold")](Recipe& recipe) { recipe.job.launch.cold = cold; });
  }
  if (const auto timeout = arguments.duration("timeout")) {
    if (*timeout <= Seconds::zero()) arguments.refuse("timeout", "a time above zero");
    add("timeout", [=](Recipe& recipe) { recipe.job.launch.timeouts.test = *timeout; });
  }
  if (const auto retries = arguments.number("retries")) {
    add("retries", [=](Recipe& recipe) { recipe.job.retries = *retries; });
  }
  return overrides;
}

std::vector<Setting> read_env_option(const cli::Arguments& arguments) {
  std::vector<Setting> settings;
  for (const std::string& text : arguments.list("env")) {
    const std::string& origin = arguments.options.at("env").origin;
    const auto equals = text.find('=');
    if (equals == std::string::npos) throw Error("{} takes NAME=VALUE, not '{}'", origin, text);
    settings.push_back(env_setting(text.substr(0, equals), text.substr(equals + 1), origin));
  }
  return settings;
}

std::vector<TestFilter> read_expression_options(const cli::Arguments& arguments) {
  std::vector<TestFilter> filters;
  for (const std::string name : {"k", "m"}) {
    for (const std::string& text : arguments.list(name)) {
      check_expression(text, arguments.options.at(name).origin);
      if (!trim(text).empty()) filters.push_back(name == "k" ? TestFilter{.k = text} : TestFilter{.m = text});
    }
  }
  return filters;
}

std::map<std::string, SkipUse> read_skip_uses(const cli::Arguments& arguments, const Config& config) {
  std::map<std::string, SkipUse> uses;
  const auto read = [&](const std::string& option, SkipUse use) {
    for (std::string name : arguments.list(option)) {
      if (std::ranges::count(config.skip_names, name) == 0) {
        // A variable cannot be present and empty, so it says yes or no instead.
        if (name == "0" || name == "false") continue;
        if (name == "1" || name == "true") name.clear();
        if (!name.empty())
          refuse_unknown(arguments.options.at(option).origin, "skip", name, config.skip_names);
      }
      if (uses.try_emplace(name, use).first->second != use) {
        throw Error("--only-skipped and --no-skips ask for opposites. Give one of them a skip's name");
      }
    }
  };
  read("only-skipped", SkipUse::invert);
  read("no-skips", SkipUse::ignore);
  return uses;
}

std::optional<Shard> read_shard(const cli::Arguments& arguments) {
  const auto text = arguments.text("shard");
  if (!text) return std::nullopt;
  const Strings parts = split(*text, '/');
  const auto index = parts.size() == 2 ? parse_integer(trim(parts[0])) : std::nullopt;
  const auto count = parts.size() == 2 ? parse_integer(trim(parts[1])) : std::nullopt;
  if (!index || !count || *index < 1 || *index > *count || *count > 1'000'000) {
    arguments.refuse("shard", "I/N with I from 1 to N, such as 2/4");
  }
  return Shard{static_cast<int>(*index), static_cast<int>(*count)};
}

}  // namespace

bool Target::covers(std::string_view file) const {
  if (kind != Kind::folder) return file == path;
  const std::string way = fs::path(file).lexically_relative(path).string();
  // There is no lexical way down from a folder above the root.
  return way.empty() ? fs::path(path).filename() == ".." : stays_inside(way);
}

SkipUse Request::use_of(const SkipRule& skip) const {
  auto found = skip_uses.find(skip.name);
  if (found == skip_uses.end()) found = skip_uses.find("");
  return found == skip_uses.end() ? SkipUse::apply : found->second;
}

Request read_request(const cli::Arguments& arguments, const Config& config) {
  Request request{.extra_args = arguments.after_dashes,
                  .overrides = read_overrides(arguments),
                  .env = read_env_option(arguments),
                  .include = read_option_patterns(arguments, "include", config),
                  .exclude = read_option_patterns(arguments, "exclude", config),
                  .expressions = read_expression_options(arguments),
                  .first = read_bound(arguments, "first", config),
                  .last = read_bound(arguments, "last", config),
                  .front = read_option_patterns(arguments, "bring-to-front", config),
                  .last_failed = arguments.flag("last-failed"),
                  .skip_uses = read_skip_uses(arguments, config),
                  .shard = read_shard(arguments),
                  .coverage = arguments.flag("coverage")};
  for (const std::string& operand : arguments.operands)
    request.targets.push_back(read_target(operand, config));
  if (const auto ref = arguments.text("changed-first")) {
    request.changed =
        changed_files(config.root, *ref, arguments.options.at("changed-first").origin, request.warnings);
  }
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
