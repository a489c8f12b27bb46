#include "coordinator/cli/init_command.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/environment.hpp"
#include "coordinator/init/config_template.hpp"
#include "coordinator/suite/ctest/build_folder.hpp"
#include "coordinator/suite/discovery/file_finder.hpp"

namespace coord::commands {
namespace {

constexpr const char* config_name = "coord.toml";

struct InitOptions {
  std::optional<std::string> python;
  bool no_measure = false;
  bool print = false;

  cli::Table table() {
    return {{"Options",
             {{"python", "EXE",
               "The suite's interpreter (default: .venv/bin/python if it exists, or python3)", &python},
              {"no-measure", "", "Do not import the tests to count and check their files", &no_measure},
              {"print", "", "Print the file instead of writing it", &print}}}};
  }
};

/// The one that was named, or that of the project's own virtual environment if no other is active.
std::optional<std::string> python_for_project(const std::optional<std::string>& named) {
  if (named || env_value("VIRTUAL_ENV")) return named;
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

/// This folder, or in a CMake project the build folder that was configured last.
std::optional<std::string> build_folder() {
  if (suite::is_ctest_folder(".")) return ".";
  // A Python project with a compiled extension is for pytest.
  if (!fs::exists("CMakeLists.txt") || fs::exists("pyproject.toml") || fs::exists("setup.py"))
    return std::nullopt;
  suite::FileFinder finder(".");
  for (const char* glob : {"*/CTestTestfile.cmake", "*/*/CTestTestfile.cmake"}) {
    const Strings found = finder.find(glob);
    if (found.empty()) continue;
    return fs::path(
               std::ranges::max(found, {}, [](const std::string& file) { return fs::last_write_time(file); }))
        .parent_path();
  }
  return std::nullopt;
}

std::string pytest_config(const InitOptions& options) {
  const auto python = python_for_project(options.python);
  std::optional<init::Survey> survey;
  if (!options.no_measure) survey = init::survey_project(python.value_or("python3"));
  if (survey && !survey->broken.empty()) {
    fmt::print(stderr, "coord: {} could not be imported, such as {}\n",
               counted(survey->broken.size(), "file"), printable(survey->broken.front()));
  }
  return init::config_template(python, survey);
}

ExitCode run_init(const cli::Arguments& arguments) {
  const auto options = cli::parse<InitOptions>(arguments);
  if (!options.print && fs::exists(fs::symlink_status(config_name)))
    throw Error("there is a {} here already. `coord init --print` shows what a new one would hold",
                config_name);

  const auto build = options.python ? std::nullopt : build_folder();
  const std::string text = build ? init::ctest_template(*build) : pytest_config(options);
  if (!options.print) create_config(text);
  fmt::print("{}", text);
  if (!options.print) fmt::print("\nWrote this to {}. Next: coord run\n", config_name);
  return ExitCode::success;
}

}  // namespace

cli::Command init_command() {
  return {.name = "init",
          .summary = "Write a first coord.toml for the project in this folder",
          .groups = cli::table_of<InitOptions>(),
          .examples = {"coord init", "coord init --python /opt/conda/bin/python --print"},
          .run = run_init};
}

}  // namespace coord::commands
