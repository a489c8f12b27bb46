#include "coordinator/cli/init_command.hpp"

#include <fcntl.h>

#include "common/base/environment.hpp"
#include "coordinator/init/draft.hpp"

namespace coord::commands {
namespace {

constexpr const char* config_name = "coord.toml";

/// The one that was named, or that of the project's own virtual environment if no other is active.
std::optional<std::string> python_for_project(const cli::Arguments& arguments) {
  if (arguments.has("python") || env_value("VIRTUAL_ENV")) return arguments.text("python");
  for (const char* python : {".venv/bin/python", "venv/bin/python"}) {
    if (fs::exists(python)) return python;
  }
  return std::nullopt;
}

void create_config(const std::string& text) {
  const Fd file(::open(config_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), text)) return;
  const std::string cause = errno_text();
  if (file) fs::remove(config_name);
  throw Error("cannot write {}: {}. --print shows what it would hold", config_name, cause);
}

ExitCode run_init(const cli::Arguments& arguments) {
  const bool print = arguments.flag("print");
  if (!print && fs::exists(fs::symlink_status(config_name)))
    throw Error("there is a {} here already. `coord init --print` shows what a new one would hold",
                config_name);

  const auto python = python_for_project(arguments);
  std::optional<init::Survey> survey;
  if (!arguments.flag("no-measure")) survey = init::survey_project(python.value_or("python3"));
  if (survey && !survey->broken.empty()) {
    fmt::print(stderr, "coord: {} could not be imported, such as {}\n",
               counted(survey->broken.size(), "file"), printable(survey->broken.front()));
  }
  const std::string text = init::draft_config(python, survey);
  if (!print) create_config(text);
  fmt::print("{}", text);
  if (!print) fmt::print("\nWrote this to {}. Next: coord run\n", config_name);
  return ExitCode::success;
}

}  // namespace

cli::Command init_command() {
  return {.name = "init",
          .summary = "Write a first coord.toml for the project in this folder",
          .groups = {{"Options",
                      {{"python", "EXE",
                        "The suite's interpreter (default: .venv/bin/python if it exists, or python3)"},
                       {"no-measure", "", "Do not import the tests to time their imports"},
                       {"print", "", "Print the file instead of writing it"}}}},
          .examples = {"coord init", "coord init --python /opt/conda/bin/python --print"},
          .run = run_init};
}

}  // namespace coord::commands
