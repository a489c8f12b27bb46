#include "coordinator/report/junit/junit_writer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace coord::report {
namespace {

enum class XmlPlace { text, attribute };

/// What XML cannot hold is spelled as pytest spells it: `#x1B`.
void append_xml(std::string& out, char32_t c, XmlPlace place) {
  const bool blank = c == '\t' || c == '\n' || c == '\r';
  if (c == '&') {
    out += "&amp;";
  } else if (c == '<') {
    out += "&lt;";
  } else if (c == '>') {
    out += "&gt;";
  } else if (c == '\r' || (place == XmlPlace::attribute && (blank || c == '"'))) {
    out += c == '"' ? "&quot;" : fmt::format("&#{};", static_cast<unsigned>(c));
  } else if ((c < ' ' && !blank) || c == 0x7F || c == 0xFFFE || c == 0xFFFF) {
    out += fmt::format("#x{:02X}", static_cast<unsigned>(c));
  } else {
    append_utf8(out, c);
  }
}

void write_xml(AtomicFile& file, std::string_view text, XmlPlace place) {
  const auto is_plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '&' && c != '<' && c != '>' && c != '"';
  };
  if (std::ranges::all_of(text, is_plain)) return file.write(text);
  std::string escaped;
  escaped.reserve(text.size());
  while (!text.empty()) append_xml(escaped, pop_code_point(text), place);
  file.write(escaped);
}

std::string_view verdict_element(Outcome outcome) {
  switch (outcome) {
    case Outcome::failed:
      return "failure";
    case Outcome::error:
      return "error";
    case Outcome::skipped:
    case Outcome::xfailed:
      return "skipped";
    case Outcome::passed:
    case Outcome::xpassed:
      break;
  }
  return "";
}

/// GitLab shows the text alone, so it must hold the message. pytest indents that, line by line.
std::string text_with_message(const Result& result) {
  if (result.text.empty()) return result.message;
  return contains(result.text, first_line(result.message)) ? result.text
                                                           : result.message + "\n\n" + result.text;
}

std::string count_attributes(const Tally& tally) {
  return fmt::format(R"( tests="{}" failures="{}" errors="{}" time="{:.3f}")", tally.tests, tally.failures,
                     tally.errors, tally.time.count());
}

}  // namespace

void Tally::add(const Result& result) {
  ++tests;
  if (result.outcome == Outcome::failed) ++failures;
  if (result.outcome == Outcome::error) ++errors;
  if (result.outcome == Outcome::skipped || result.outcome == Outcome::xfailed) ++skipped;
  if (result.duration > Seconds::zero()) time += result.duration;
}

void Tally::add(const Tally& other) {
  tests += other.tests;
  failures += other.failures;
  errors += other.errors;
  skipped += other.skipped;
  time += other.time;
}

void begin_junit(AtomicFile& file, const Tally& total) {
  file.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
  file.write(fmt::format("<testsuites name=\"coord\"{}>\n", count_attributes(total)));
}

void end_junit(AtomicFile& file) { file.write("</testsuites>\n"); }

void JunitWriter::begin_suite(const SuiteHead& head) {
  file_.write("  <testsuite");
  write_attribute("name", head.name);
  file_.write(count_attributes(head.tally));
  write_attribute("skipped", std::to_string(head.tally.skipped));
  if (!head.timestamp.empty()) write_attribute("timestamp", head.timestamp);
  if (!head.hostname.empty()) write_attribute("hostname", head.hostname);
  if (!head.file.empty()) write_attribute("file", head.file);
  file_.write(">\n");
  if (head.properties.empty()) return;
  file_.write("    <properties>\n");
  for (const Property& property : head.properties) {
    file_.write("      <property");
    write_attribute("name", property.name);
    write_attribute("value", property.value);
    file_.write("/>\n");
  }
  file_.write("    </properties>\n");
}

void JunitWriter::write_case(CaseView entry) {
  const Result& result = entry.result;
  make_unique(entry);
  file_.write("    <testcase");
  write_attribute("classname", entry.classname);
  write_attribute("name", entry.name);
  write_attribute("time", fmt::format("{:.3f}", std::max(0.0, result.duration.count())));
  if (locations_ == Locations::include && !entry.file.empty()) {
    write_attribute("file", entry.file);
    if (entry.line > 0) write_attribute("line", std::to_string(entry.line));
  }
  if (verdict_element(result.outcome).empty() && entry.earlier.empty() && result.out.empty() &&
      result.err.empty() && entry.note.empty()) {
    return file_.write("/>\n");
  }
  file_.write(">");
  write_verdict(result);
  for (const Result* earlier : entry.earlier) write_earlier_try(*earlier, result);
  const bool line_open = !entry.note.empty() && !result.out.empty() && !result.out.ends_with('\n');
  write_text_element("system-out", result.out + (line_open ? "\n" : "") + entry.note);
  write_text_element("system-err", result.err);
  file_.write("</testcase>\n");
}

void JunitWriter::end_suite(std::string_view out, std::string_view err) {
  write_text_element("system-out", out);
  write_text_element("system-err", err);
  file_.write("  </testsuite>\n");
}

void JunitWriter::make_unique(CaseView& entry) {
  const auto count_use = [&](std::string_view name) {
    const std::hash<std::string_view> hash;
    return ++uses_[hash(entry.classname) * 31 + hash(name)];
  };
  for (std::size_t use = count_use(entry.name); use > 1; use = count_use(entry.name)) {
    entry.name += fmt::format(" #{}", use);
  }
}

void JunitWriter::write_verdict(const Result& result) {
  const std::string_view element = verdict_element(result.outcome);
  if (element.empty()) return;
  file_.write(fmt::format("<{}", element));
  if (!result.type.empty()) write_attribute("type", result.type);
  write_attribute("message", result.message);
  file_.write(">");
  write_xml(file_, text_with_message(result), XmlPlace::text);
  file_.write(fmt::format("</{}>", element));
}

void JunitWriter::write_earlier_try(const Result& earlier, const Result& last) {
  const std::string element =
      fmt::format("{}{}", is_red(last.outcome) || last.type == quarantine_type ? "rerun" : "flaky",
                  earlier.outcome == Outcome::error ? "Error" : "Failure");
  file_.write("<" + element);
  write_attribute("type", earlier.type.empty() ? verdict_element(earlier.outcome) : earlier.type);
  write_attribute("message", earlier.message);
  file_.write(">");
  write_text_element("stackTrace", text_with_message(earlier));
  write_text_element("system-out", earlier.out);
  write_text_element("system-err", earlier.err);
  file_.write("</" + element + ">");
}

void JunitWriter::write_attribute(std::string_view name, std::string_view value) {
  file_.write(" ");
  file_.write(name);
  file_.write("=\"");
  write_xml(file_, value, XmlPlace::attribute);
  file_.write("\"");
}

void JunitWriter::write_text_element(std::string_view name, std::string_view text) {
  if (text.empty()) return;
  file_.write(fmt::format("<{}>", name));
  write_xml(file_, text, XmlPlace::text);
  file_.write(fmt::format("</{}>", name));
}

}  // namespace coord::report
