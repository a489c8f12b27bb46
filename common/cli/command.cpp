#include "common/cli/command.hpp"

#include <algorithm>
#include <csignal>

#include <CLI/CLI.hpp>

#include "common/base/environment.hpp"

namespace coord::cli {
namespace {

std::string footer_of(const Command& command) {
  Strings parts;
  if (!command.after_dashes_help.empty()) parts.push_back("Arguments after --: " + command.after_dashes_help);
  if (command.reads_environment)
    parts.emplace_back("Each long option has a variable too: COORD_SLOTS for --slots.");
  if (!command.examples.empty()) parts.push_back("Examples:\n  " + join(command.examples, "\n  "));
  return join(parts, "\n\n");
}

void declare_option(CLI::App& app, const OptionGroup& group, const Option& option) {
  const std::string names = (option.letter != 0 ? fmt::format("-{},", option.letter) : "") + option.dashed();
  CLI::Option* added = nullptr;
  if (option.value.empty() || option.arity == Arity::optional_value) {
    added = app.add_flag(names)->description(option.help);
  } else {
    added = app.add_option(names)->description(option.help)->type_name(option.value)->allow_extra_args(false);
  }
  added->group(group.title)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void declare(CLI::App& app, const Command& command) {
  app.footer(footer_of(command));
  app.allow_extras();  // Refused later, with a hint.
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) declare_option(app, group, option);
  }
  if (!command.operands.empty()) {
    CLI::Option* operands =
        app.add_option("operands")->description(command.operands_help)->type_name(command.operands);
    if (contains(command.operands, "...")) operands->expected(1, -1)->allow_extra_args();
    operands->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  app.require_subcommand(0, 1);
  for (const Command& inner : command.commands)
    declare(*app.add_subcommand(inner.name, inner.summary), inner);
}

[[noreturn]] void refuse_word(const std::string& word, const Command& command, const std::string& path) {
  Strings valid;
  if (word.starts_with('-')) {
    for (const Option& option : rows_in(command.groups)) valid.push_back(option.dashed());
  } else {
    for (const Command& inner : command.commands) valid.push_back(inner.name);
  }
  const std::string nearest = nearest_word(word.substr(0, word.find('=')), valid);
  throw Error("'{}' means nothing to `{}`. {}", word, path,
              nearest.empty() ? "See --help" : fmt::format("Did you mean {}?", nearest));
}

Arguments collect(const CLI::App& app, const Command& command, const std::string& path) {
  Arguments arguments;
  for (const Option& option : rows_in(command.groups)) {
    Strings texts = app.get_option(option.dashed())->results();
    if (option.arity == Arity::optional_value)
      std::ranges::replace(texts, std::string("true"), std::string());
    if (!texts.empty()) {
      set(option, texts, arguments);
    } else if (const auto value = command.reads_environment ? env_value(option.variable()) : std::nullopt) {
      arguments.options[option.name] = {split_lines(*value), option.variable()};
    }
  }
  if (!command.operands.empty()) arguments.operands = app.get_option("operands")->results();
  if (arguments.operands.empty() && !command.operands.empty() && !command.operands.starts_with('[')) {
    throw Error("`{}` needs {}. See `{} --help`", path, command.operands, path);
  }
  return arguments;
}

ExitCode dispatch(CLI::App& app, const Command& command, const std::string& path,
                  const Strings& after_dashes) {
  if (const Strings unknown = app.remaining(); !unknown.empty()) refuse_word(unknown.front(), command, path);
  for (const Command& inner : command.commands) {
    CLI::App& inner_app = *app.get_subcommand(inner.name);
    if (inner_app.parsed()) return dispatch(inner_app, inner, path + " " + inner.name, after_dashes);
  }
  if (!command.run) {
    fmt::print(stderr, "{}", app.help());
    return ExitCode::bad_usage;
  }
  if (!after_dashes.empty() && command.after_dashes_help.empty())
    throw Error("`{}` takes nothing after --", path);
  Arguments arguments = collect(app, command, path);
  arguments.after_dashes = after_dashes;
  return command.run(std::move(arguments));
}

}  // namespace

int run_program(const Command& program, int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Strings words(argv + 1, argv + argc);
  const auto dashes = std::ranges::find(words, "--");
  const Strings after_dashes(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  std::ranges::reverse(words);  // As CLI11 wants them.

  CLI::App app(program.summary, program.name);
  app.set_version_flag("--version", program.name + " " COORD_VERSION);
  declare(app, program);
  try {
    app.parse(words);
    return static_cast<int>(dispatch(app, program, program.name, after_dashes));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "{}: {}\n", program.name, printable(error.what()));
    return static_cast<int>(ExitCode::bad_usage);
  }
}

}  // namespace coord::cli
