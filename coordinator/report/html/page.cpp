#include <sodium.h>
#include <zlib.h>

#include "coordinator/report/embedded.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/html/page_data.hpp"

namespace coord::report {
namespace {

/// In zlib's format, then Base64.
std::string packed(const std::string& text) {
  std::vector<Bytef> bytes(compressBound(text.size()));
  uLongf size = bytes.size();
  const auto* source = reinterpret_cast<const Bytef*>(text.data());
  ensure(compress2(bytes.data(), &size, source, text.size(), Z_BEST_SPEED) == Z_OK, "zlib has memory");
  constexpr int variant = sodium_base64_VARIANT_ORIGINAL;
  std::string base64(sodium_base64_encoded_len(size, variant), '\0');
  sodium_bin2base64(base64.data(), base64.size(), bytes.data(), size, variant);
  base64.pop_back();
  return base64;
}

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
      file.write(packed(page_data(run, findings)));
    } else {
      file.write(line);
    }
    file.write("\n");
  }
}

}  // namespace coord::report
