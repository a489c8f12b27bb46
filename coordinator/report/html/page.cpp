#include "coordinator/report/compression.hpp"
#include "coordinator/report/embedded.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/html/page_data.hpp"

namespace coord::report {
namespace {

/// The name between `before` and the next quote, if the line starts with `before`.
std::optional<std::string_view> linked_file(std::string_view line, std::string_view before) {
  line = trim(line);
  if (!line.starts_with(before)) return std::nullopt;
  line.remove_prefix(before.size());
  return line.substr(0, line.find('"'));
}

}  // namespace

// The page is index.html, with each linked file and the run's data in the place of its line.
void write_page(const RunRecord& run, const analysis::Findings& findings, AtomicFile& file) {
  for (const std::string& line : split_lines(embedded_file("index.html"))) {
    if (const auto style = linked_file(line, R"(<link rel="stylesheet" href=")")) {
      file.write(fmt::format("<style>\n{}</style>", embedded_file(*style)));
    } else if (const auto script = linked_file(line, R"(<script src=")")) {
      file.write(fmt::format("<script>\n{}</script>", embedded_file(*script)));
    } else if (trim(line) == "<!-- data -->") {
      file.write(compressed(page_data(run, findings)));
    } else {
      file.write(line);
    }
    file.write("\n");
  }
}

}  // namespace coord::report
