#include "coordinator/init/config_template.hpp"

#include <fmt/core.h>

#include "common/model/placeholders.hpp"

namespace coord::init {
namespace {

constexpr std::string_view examples = R"toml(
# timeout = "15m"                 # for each test
# retries = 1                     # a test that then passes is reported as flaky
# pass_env = ["CI"]               # variables to take along to other machines

# Each file gets one GPU, if there are any. A rule changes that:
# [[rule]]
# files = ["**/distributed/**"]
# gpus = "all"
)toml";

std::string times_of(const std::vector<Import>& imports) {
  Strings parts;
  for (const Import& import : imports)
    parts.push_back(printable(import.module) + " " + format_duration(import.time));
  return join(parts, ", ");
}

std::string files_lines(const std::optional<Survey>& survey) {
  const std::string found =
      survey ? fmt::format(", which finds {} here", counted(survey->files, "file")) : "";
  return fmt::format("# Without this line, the files are chosen by pytest{}.\n# files = [\"**/test_*.py\"]\n",
                     found);
}

std::string python_line(const std::string& python) {
  std::string value = escape_braces(python);
  if (contains(python, "/") && !python.starts_with('/')) value = "{root}/" + value;
  return fmt::format("\npython = {}\n", json_quote(value));
}

std::string preload_lines(const std::optional<Survey>& survey) {
  std::string text = "\n# Modules to import once for each slot instead of once for each file.\n";
  if (survey && !survey->late.empty()) {
    text += fmt::format("# Left out, since the suite sets variables before it imports them: {}.\n",
                        times_of(survey->late));
    text += "# Move those variables to `env` here, and these can be listed too.\n";
  }
  if (!survey || survey->slow.empty()) return text + "# preload = [\"torch\"]\n";
  Strings modules;
  for (const Import& import : survey->slow) modules.push_back(json_quote(import.module));
  return text + fmt::format("# Measured: {}.\npreload = [{}]\n", times_of(survey->slow), join(modules, ", "));
}

}  // namespace

std::string config_template(const std::optional<std::string>& python, const std::optional<Survey>& survey) {
  return fmt::format("[suite]\n{}{}{}{}", files_lines(survey), python ? python_line(*python) : "",
                     preload_lines(survey), examples);
}

std::string ctest_template(const std::string& root) {
  return fmt::format(R"toml([suite]
runner = "ctest"
root = {}

# args = ["-C", "Release"]        # for CTest, when it lists the tests
# retries = 1                     # a test that then passes is reported as flaky

# Each test gets one GPU, if there are any, or what its RESOURCE_GROUPS ask for. A rule changes that:
# [[rule]]
# m = "multi_gpu"                 # a label
# gpus = 2
)toml",
                     json_quote(root));
}

}  // namespace coord::init
