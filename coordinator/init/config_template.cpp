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

}  // namespace

std::string config_template(const std::optional<std::string>& python, const std::optional<Survey>& survey) {
  return fmt::format("[suite]\n{}{}{}", files_lines(survey), python ? python_line(*python) : "", examples);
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
