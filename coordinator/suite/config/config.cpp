#include "coordinator/suite/config/config.hpp"

#include <algorithm>

#include "coordinator/suite/config/run_defaults.hpp"
#include "coordinator/suite/config/when.hpp"
#include "coordinator/suite/ctest/build_folder.hpp"

namespace coord::suite {
namespace {

const Strings suite_keys{"root", "files", "exclude", "pass_env"};
/// These stand at the top level and in a profile.
const Strings section_keys{"rule", "job", "skip", "quarantine", "prepare", "check", "run"};

Strings joined(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<const Value*> entries_of(const Value& table, std::string_view key) {
  const Value* list = table.find(key);
  return list == nullptr ? std::vector<const Value*>{} : list->items();
}

/// The `name` of each entry of this section, at the top level and in every profile.
Strings declared_names(const Value& document, std::string_view section) {
  std::vector<const Value*> tables{&document};
  if (const Value* profiles = document.find("profile")) {
    for (const Value& profile : profiles->members()) tables.push_back(&profile);
  }
  Strings names;
  for (const Value* table : tables) {
    for (const Value* entry : entries_of(*table, section)) {
      if (const Value* name = entry->find("name")) names.push_back(name->text());
    }
  }
  return names;
}

Strings read_pass_env(const Value& value) {
  Strings patterns = value.texts();
  for (const std::string& pattern : patterns) {
    if (is_visibility_variable(pattern)) {
      throw Error("{}: {} cannot be passed on, since coord gives each worker its GPUs. Use --devices",
                  value.origin, pattern);
    }
  }
  return patterns;
}

/// Reads the top level of a document, then any of its profiles, each over what came before.
class ConfigReader {
 public:
  ConfigReader(const Value& document, const fs::path& base, const cli::Rows& run_options)
      : run_options_(run_options), check_names_(declared_names(document, "check")) {
    config_.base = config_.root = base;
    config_.skip_names = declared_names(document, "skip");
    config_.quarantine_names = declared_names(document, "quarantine");
    if (const Value* groups = document.find("groups")) config_.groups = read_groups(*groups);
    if (const Value* suite = document.find("suite")) read_suite(*suite, suite_keys);
    read_sections(document);
  }

  void apply_profile(const Value& profile) {
    if (const Value* run = profile.find("run"); run != nullptr && run->find("profile") != nullptr) {
      throw Error("{}: a profile cannot choose profiles. Name them all in --profile",
                  run->find("profile")->origin);
    }
    read_suite(profile, joined(suite_keys, section_keys));
    read_sections(profile);
  }

  const cli::Arguments& run_defaults() const { return run_defaults_; }
  Config take() && { return std::move(config_); }

 private:
  void read_suite(const Value& table, const Strings& keys) {
    config_.defaults.add(read_settings(table, keys, check_names_));
    if (const Value* root = table.find("root")) {
      config_.root = config_.base / root->text();
      config_.root_origin = root->origin;
    }
    if (const Value* files = table.find("files")) config_.files = read_file_patterns(*files, config_.groups);
    if (const Value* exclude = table.find("exclude"))
      config_.exclude = read_file_patterns(*exclude, config_.groups);
    if (const Value* pass_env = table.find("pass_env")) config_.pass_env = read_pass_env(*pass_env);
  }

  void read_sections(const Value& table) {
    for (const Value* entry : entries_of(table, "rule")) config_.rules.push_back(read_rule(*entry));
    for (const Value* entry : entries_of(table, "job")) config_.jobs.push_back(read_job(*entry));
    for (const Value* entry : entries_of(table, "prepare")) config_.prepare.push_back(read_prepare(*entry));
    for (const Value* entry : entries_of(table, "check")) config_.checks.push_back(read_check(*entry));
    for (const SkipKind kind : {SkipKind::skip, SkipKind::quarantine}) {
      for (const Value* entry : entries_of(table, name_of(kind)))
        config_.skips.push_back(read_skip_rule(*entry, kind, config_.groups, check_names_));
    }
    if (const Value* run = table.find("run"))
      read_run_defaults(*run, run_options_, config_.base, run_defaults_);
  }

  Rule read_rule(const Value& table) const {
    Rule rule{.origin = table.origin,
              .expressions = read_expressions(table),
              .settings = read_settings(table, {"files", "tests", "k", "m"}, check_names_)};
    if (const Value* files = table.find("files")) rule.files = read_file_patterns(*files, config_.groups);
    if (const Value* tests = table.find("tests")) rule.tests = tests->texts();
    return rule;
  }

  NamedJob read_job(const Value& table) const {
    Settings settings = read_settings(table, {"name"}, check_names_);
    const Value& name = table.require("name");
    if (!stays_inside(name.text()) || contains(name.text(), "::"))
      name.refuse("a name that could be a file's");
    if (std::ranges::count(config_.jobs, name.text(), &NamedJob::name) != 0) name.refuse("a name of its own");
    return {name.text(), table.origin, std::move(settings)};
  }

  Step read_step(const Value& table, const Strings& own_keys) const {
    table.allow_only(joined({"name", "run", "when", "timeout", "cwd", "retries", "gpus"}, own_keys));
    Step step{.run = read_command(table.require("run"))};
    const Value* name = table.find("name");
    step.name = name != nullptr ? name->text() : join(step.run, " ");
    if (const Value* when = table.find("when")) step.when = read_condition(*when, check_names_);
    if (const Value* timeout = table.find("timeout")) step.timeout = read_limit(*timeout);
    if (const Value* cwd = table.find("cwd")) step.cwd = read_template(*cwd);
    if (const Value* retries = table.find("retries")) step.retries = retries->count();
    if (const Value* gpus = table.find("gpus")) {
      if (!gpus->is_text("all") && !gpus->is(Value::Kind::integer)) gpus->refuse(R"(a number or "all")");
      step.gpus = gpus->is_text("all") ? -1 : gpus->count();
    }
    return step;
  }

  Step read_prepare(const Value& table) const {
    Step step = read_step(table, {"once"});
    if (const Value* once = table.find("once")) step.once_per_run = once->choice({"agent", "run"}) == 1;
    return step;
  }

  Step read_check(const Value& table) const {
    Step step = read_step(table, {"required"});
    if (const Value* required = table.find("required")) step.required = required->boolean();
    if (const Value* name = table.find("name");
        name != nullptr && std::ranges::count(config_.checks, step.name, &Step::name) != 0) {
      name->refuse("a name of its own");
    }
    return step;
  }

  const cli::Rows& run_options_;
  Strings check_names_;
  Config config_;
  cli::Arguments run_defaults_;
};

/// No command has this option. Its origin is the file's path, which is empty if there was none.
const std::string kept_text = "config-text";

std::optional<fs::path> config_path(const ConfigOptions& options) {
  if (options.config) return *options.config;
  std::error_code ignored;
  return fs::exists(fs::symlink_status("coord.toml", ignored)) ? std::optional<fs::path>("coord.toml")
                                                               : std::nullopt;
}

void apply_profiles(const Value& document, const cli::Given<Strings>& given, ConfigReader& reader) {
  const Value* table = document.find("profile");
  const Value& profiles = table != nullptr ? *table : Value{};
  Strings known;
  for (const Value& profile : profiles.members()) {
    ConfigReader(reader).apply_profile(profile);
    known.push_back(profile.key);
  }
  const auto chosen = given.is_set() ? given : cli::parse<ConfigOptions>(reader.run_defaults()).profiles;
  Strings applied;
  for (const std::string& name : chosen.value) {
    const Value* profile = profiles.find(name);
    if (profile == nullptr) refuse_unknown(chosen.origin, "profile", name, known);
    if (std::ranges::count(applied, name) == 0) reader.apply_profile(*profile);
    applied.push_back(name);
  }
}

void settle_root(const cli::Given<std::string>& root, Config& config) {
  if (root.is_set()) {
    config.root = fs::current_path() / root.value;
    config.root_origin = root.origin;
  }
  config.root = (config.root / "").lexically_normal().parent_path();
  std::error_code ignored;
  if (!fs::is_directory(config.root, ignored)) {
    throw Error("{}: the root {} is not a folder", config.root_origin, config.root.string());
  }
}

/// A build folder is CTest's, unless the suite or the command line asks for something else.
void settle_ctest(const Strings& operands, Config& config) {
  JobBuilder defaults;
  for (const Setting& setting : config.defaults.values) setting.apply(defaults);
  const auto is_for_pytest = [](const std::string& operand) {
    std::error_code ignored;
    const std::string path = operand.substr(0, operand.find("::"));
    return (path != "." && fs::is_directory(path, ignored)) ||
           (path.ends_with(".py") && fs::exists(path, ignored));
  };
  const bool is_open = !defaults.runner_stated && !config.files && defaults.job.launch.command.empty() &&
                       std::ranges::none_of(operands, is_for_pytest);
  const bool is_found = is_open && is_ctest_folder(config.root);
  if (is_found) {
    config.defaults.values.push_back({"runner", R"("ctest")", "the build folder", [](JobBuilder& builder) {
                                        builder.job.launch.runner = Runner::ctest;
                                      }});
  }
  config.is_ctest = is_found || defaults.job.launch.runner == Runner::ctest;
  if (config.is_ctest && config.files && !config.files->empty()) {
    throw Error(
        R"({}: the runner "ctest" takes its tests from CTest, and not from `files`. Use `exclude` or --include)",
        config.files->front().origin());
  }
}

/// Of a document that is no TOML, the lines of its `[run]` tables that are.
Value parse_what_is_sound(const std::string& text, const std::string& name) {
  try {
    return parse_toml(text, name);
  } catch (const Error&) {
    std::string sound;
    bool wanted = false;
    for (const std::string& line : split_lines(text)) {
      const bool is_heading = trim(line).starts_with('[');
      if (is_heading) wanted = contains(line, "run]");
      try {
        if (wanted) parse_toml(sound + line, name);
        if (wanted) sound += line + "\n";
      } catch (const Error&) {
        wanted = !is_heading;
      }
    }
    return parse_toml(sound, name);
  }
}

Strings variables_in(std::string_view text) {
  constexpr std::string_view opening = "{env:";
  Strings names;
  for (auto at = text.find(opening); at != std::string_view::npos; at = text.find(opening)) {
    text.remove_prefix(at + opening.size());
    names.emplace_back(text.substr(0, text.find_first_of(":}")));
  }
  return names;
}

bool mentions_python(const Value& value) {
  return value.key == "python" || value.key == "package" ||
         (value.key == "runner" && (value.is_text("pytest") || value.is_text("script"))) ||
         std::ranges::any_of(value.children, mentions_python);
}

const Value* find_inside(const Value* table, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys)
    table = table != nullptr && table->is(Value::Kind::table) ? table->find(key) : nullptr;
  return table;
}

}  // namespace

Config load_config(cli::Arguments& arguments, const cli::Rows& run_options) {
  const auto options = cli::parse<ConfigOptions>(arguments);
  if (!arguments.options.contains(kept_text)) {
    const auto found = config_path(options);
    arguments.options[kept_text] = {{found ? read_text(*found, largest_setting_bytes) : ""},
                                    found.value_or("")};
  }
  const auto& [texts, path] = arguments.options.at(kept_text);
  const Value document = path.empty() ? Value{} : parse_toml(texts.back(), path);
  document.allow_only(joined({"suite", "groups", "profile"}, section_keys));

  const fs::path base = path.empty() ? fs::current_path() : fs::canonical(fs::absolute(path).parent_path());
  ConfigReader reader(document, base, run_options);
  apply_profiles(document, options.profiles, reader);
  arguments.options.insert(reader.run_defaults().options.begin(), reader.run_defaults().options.end());

  Config config = std::move(reader).take();
  settle_root(cli::parse<ConfigOptions>(arguments).root, config);
  settle_ctest(arguments.operands, config);
  for (SkipRule& skip : config.skips) load_skip_list(skip, config.base);
  config.env_patterns = env_patterns_in(document);
  config.mentions_python = mentions_python(document);
  config.variables_used = variables_in(texts.back());
  return config;
}

std::optional<std::string> named_folder(const ConfigOptions& options, const cli::Option& option) {
  const auto path = config_path(options);
  std::error_code ignored;
  if (!path || !fs::is_regular_file(*path, ignored)) return std::nullopt;
  const Value document = parse_what_is_sound(read_text(*path, largest_setting_bytes), path->string());
  Strings profiles = options.profiles.value;
  if (const Value* chosen = find_inside(&document, {"run", "profile"});
      chosen != nullptr && profiles.empty()) {
    for (const Value* item : chosen->items()) profiles.push_back(item->scalar);
  }
  const Value* value = find_inside(&document, {"run", option.name});
  for (const std::string& profile : profiles) {
    if (const Value* own = find_inside(&document, {"profile", profile, "run", option.name})) value = own;
  }
  if (value == nullptr) return std::nullopt;
  return read_path(*value, fs::canonical(fs::absolute(*path).parent_path()));
}

}  // namespace coord::suite
