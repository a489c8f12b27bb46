#include "coordinator/init/survey.hpp"

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::init {
namespace {

struct EmbeddedScript {
  std::string_view name;
  std::string_view text;
};
constexpr EmbeddedScript scripts[] = {
#include "init_python.inc"
};

constexpr Seconds time_limit{120};

std::string last_line(std::string_view text) {
  const Strings lines = split_lines(trim(text));
  return lines.empty() ? "no output" : lines.back();
}

}  // namespace

Survey survey_project(const std::string& python) {
  const TempFolder folder("coord-init");
  for (const EmbeddedScript& script : scripts) write_file(folder.path() / script.name, script.text);
  const Captured answer = capture(
      {.command = {python, "-B", folder.path() / "survey.py"}, .session = Session::shared}, time_limit);
  if (answer.status && !answer.ok()) {
    throw Error("{} cannot collect the tests here ({}). Name another with --python, or use --no-measure",
                python, last_line(answer.err));
  }
  return parse_survey(answer.out);
}

Survey parse_survey(std::string_view output) {
  Survey survey;
  for (const std::string& line : split_lines(output)) {
    const Strings fields = split(line, '\t');
    if (fields.size() < 2) continue;
    const std::string& kind = fields[0];
    if (kind == "file") ++survey.files;
    if (kind == "broken") survey.broken.push_back(fields[1]);
  }
  return survey;
}

}  // namespace coord::init
