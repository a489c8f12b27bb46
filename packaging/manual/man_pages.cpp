#include "packaging/manual/manual.hpp"

namespace coord::manual {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = replace_all(text, "\\", "\\e");
  for (const auto& [from, to] : {std::pair{"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"~", "\\(ti"}}) {
    escaped = replace_all(escaped, from, to);
  }
  return escaped.starts_with('.') ? "\\&" + escaped : escaped;
}

std::string item(std::string_view term, std::string_view text) {
  return fmt::format(".TP\n{}\n{}\n", term, roff(text));
}

std::string option_item(const cli::Option& option) {
  std::string term = fmt::format("\\fB{}\\fR", roff(join(spellings(option), ", ")));
  if (option.arity == cli::Arity::optional_value) {
    term += fmt::format("[=\\fI{}\\fR]", roff(option.value));
  } else if (!option.value.empty()) {
    term += fmt::format(" \\fI{}\\fR", roff(option.value));
  }
  return item(term, option.help + (option.arity == cli::Arity::repeated ? ". May be repeated" : ""));
}

std::string synopsis(const cli::Command& command, const std::string& call) {
  std::string text = ".SH SYNOPSIS\n";
  if (command.run) {
    text += fmt::format(".B {}\n[\\fIoptions\\fR]", roff(call));
    if (!command.operands.empty()) text += fmt::format(" \\fI{}\\fR", roff(command.operands));
    if (!command.after_dashes_help.empty()) text += R"( [\-\- \fIarguments\fR])";
    text += "\n.br\n";
  }
  if (!command.commands.empty()) text += fmt::format(".B {}\n\\fIcommand\\fR ...\n", roff(call));
  if (!command.operands.empty())
    text += item(fmt::format("\\fI{}\\fR", roff(command.operands)), command.operands_help);
  if (!command.after_dashes_help.empty()) text += item("\\fIarguments\\fR", command.after_dashes_help);
  return text;
}

/// `call` is what the user types: "coord run".
std::string page(const cli::Command& command, const std::string& call) {
  const std::string name = roff(replace_all(call, " ", "-"));
  std::string text =
      fmt::format(".TH {} 1 \"\" \"coord " COORD_VERSION "\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
                  to_upper(name), name, roff(command.summary));
  text += synopsis(command, call);
  if (!command.commands.empty()) text += ".SH COMMANDS\n";
  for (const cli::Command& inner : command.commands) {
    text += item(fmt::format("\\fB{}\\-{}\\fR(1)", name, roff(inner.name)), inner.summary);
  }
  if (!command.groups.empty()) text += ".SH OPTIONS\n";
  for (const cli::OptionGroup& group : command.groups) {
    text += fmt::format(".SS {}\n", roff(group.title));
    for (const cli::Option& option : group.options) text += option_item(option);
  }
  if (command.reads_environment) {
    text += ".SH ENVIRONMENT\n" + roff("Each long option has a variable too: COORD_KEY for --key.\n");
  }
  if (!command.examples.empty()) text += ".SH EXAMPLES\n.nf\n";
  for (const std::string& example : command.examples) text += roff(example) + "\n";
  return text;
}

void add_pages(const cli::Command& command, const std::string& call,
               std::map<std::string, std::string>& pages) {
  pages[replace_all(call, " ", "-") + ".1"] = page(command, call);
  for (const cli::Command& inner : command.commands) add_pages(inner, call + " " + inner.name, pages);
}

}  // namespace

Strings spellings(const cli::Option& option) {
  if (option.name.size() == 1) return {"-" + option.name};
  if (option.letter == 0) return {"--" + option.name};
  return {fmt::format("-{}", option.letter), "--" + option.name};
}

std::map<std::string, std::string> man_pages(const cli::Command& program) {
  std::map<std::string, std::string> pages;
  add_pages(program, program.name, pages);
  return pages;
}

}  // namespace coord::manual
