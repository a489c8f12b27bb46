#include "common/junit/elements.hpp"

#include <algorithm>
#include <cstdlib>

#include <pugixml.hpp>

#include "common/base/text.hpp"
#include "common/model/limits.hpp"

namespace coord::junit {
namespace {

/// With room for the line that says what was cut, so that text which coord wrote is not cut again.
constexpr std::size_t longest_text = limits::result_text_bytes + 1024;

std::string bounded(std::string_view text) {
  if (text.size() <= longest_text) return valid_utf8(text);
  return valid_utf8(head_and_tail(text, limits::result_text_bytes));
}

void append_paragraph(std::string& text, std::string_view more) {
  if (more.empty() || more == text) return;
  if (!text.empty()) text += text.ends_with('\n') ? "\n" : "\n\n";
  text += more;
  if (text.size() > longest_text) text = bounded(text);
}

std::string own_text(pugi::xml_node element) {
  std::string text;
  for (const pugi::xml_node child : element.children()) {
    if (child.type() == pugi::node_pcdata || child.type() == pugi::node_cdata) text += child.value();
  }
  return trim(text).empty() ? "" : bounded(text);
}

/// In "2,503.1" the comma groups digits. In "0,25" it is a decimal point.
Seconds read_time(pugi::xml_node element) {
  constexpr double longest = 1e9;
  std::string text = element.attribute("time").value();
  const auto comma = text.rfind(',');
  if (comma != std::string::npos) {
    const bool groups = contains(text, ".") || (text.size() - comma == 4 && !text.starts_with('0'));
    text = replace_all(text, ",", groups ? "" : ".");
  }
  const double seconds = std::strtod(text.c_str(), nullptr);
  return Seconds(seconds > 0 && seconds < longest ? seconds : 0);
}

Result read_skip(pugi::xml_node element) {
  Result skip = read_verdict(element, Outcome::skipped);
  if (contains(to_lower(skip.type), "xfail")) skip.outcome = Outcome::xfailed;
  // CTest writes these as skips, and fails the run for them.
  for (const char* cause :
       {"Unable to find executable", "Required Files Missing", "Fixture dependency failed"}) {
    if (skip.message == cause && attribute(element.parent(), "status") == "notrun") {
      return error_result(error_type::not_run, cause);
    }
  }
  return skip;
}

std::optional<Outcome> outcome_of_earlier_try(pugi::xml_node element) {
  if (is(element, "flakyError") || is(element, "rerunError")) return Outcome::error;
  if (is(element, "flakyFailure") || is(element, "rerunFailure") || is(element, "rerun"))
    return Outcome::failed;
  return std::nullopt;
}

/// GoogleTest and CTest give some outcomes by an attribute alone.
void apply_status(pugi::xml_node element, Result& result) {
  for (const char* name : {"result", "status"}) {
    const std::string status = to_lower(element.attribute(name).value());
    if (is_red(result.outcome)) return;
    if (status == "fail" || status == "failed" || status == "failure") {
      absorb(result, {.outcome = Outcome::failed, .message = status});
    } else if (status == "error") {
      absorb(result, {.outcome = Outcome::error, .message = status});
    } else if (result.outcome == Outcome::passed) {
      if (status == "skipped") result.message = status;
      if (status == "notrun" || status == "disabled") result.message = "disabled";
      if (!result.message.empty()) result.outcome = Outcome::skipped;
    }
  }
}

void read_location(pugi::xml_node element, Case& entry) {
  if (!entry.file.empty()) return;
  entry.file = attribute(element, "file");
  entry.test.line = static_cast<int>(read_count(element, "line"));
}

}  // namespace

bool is(pugi::xml_node element, std::string_view name) {
  const std::string_view full = element.name();
  return full.substr(full.find(':') + 1) == name;
}

std::string attribute(pugi::xml_node element, const char* name) {
  return bounded(element.attribute(name).value());
}

std::string child_text(pugi::xml_node element, std::string_view name) {
  std::string text;
  for (const pugi::xml_node child : element.children()) {
    if (is(child, name)) append_paragraph(text, own_text(child));
  }
  return text;
}

std::int64_t read_count(pugi::xml_node element, const char* name) {
  return std::max(element.attribute(name).as_int(), 0);
}

std::vector<Property> read_properties(pugi::xml_node element) {
  std::vector<Property> properties;
  for (const pugi::xml_node child : element.child("properties").children("property")) {
    properties.push_back({attribute(child, "name"),
                          child.attribute("value").empty() ? own_text(child) : attribute(child, "value")});
  }
  return properties;
}

Result read_verdict(pugi::xml_node element, Outcome outcome) {
  Result result{.outcome = outcome,
                .duration = read_time(element),
                .type = attribute(element, "type"),
                .message = attribute(element, "message"),
                .text = own_text(element),
                .out = child_text(element, "system-out"),
                .err = child_text(element, "system-err")};
  append_paragraph(result.text, child_text(element, "stackTrace"));
  if (result.message.empty()) result.message = first_line(trim(result.text));
  return result;
}

Case read_case(pugi::xml_node element) {
  Case entry{.test = {.classname = attribute(element, "classname"), .name = attribute(element, "name")},
             .result = {.duration = read_time(element),
                        .out = child_text(element, "system-out"),
                        .err = child_text(element, "system-err"),
                        .properties = read_properties(element)}};
  read_location(element, entry);
  for (const pugi::xml_node child : element.children()) {
    if (is(child, "failure") || is(child, "error")) {
      absorb(entry.result, read_verdict(child, is(child, "error") ? Outcome::error : Outcome::failed));
      read_location(child, entry);
    } else if (is(child, "skipped")) {
      absorb(entry.result, read_skip(child));
    } else if (const auto outcome = outcome_of_earlier_try(child)) {
      entry.earlier.push_back(read_verdict(child, *outcome));
    }
  }
  apply_status(element, entry.result);
  return entry;
}

void absorb(Result& result, Result further) {
  const bool decides = is_red(further.outcome) ? !is_red(result.outcome) : result.outcome == Outcome::passed;
  if (decides) {
    result.outcome = further.outcome;
    result.type = std::move(further.type);
    result.message = std::move(further.message);
    result.text = std::move(further.text);
  } else if (is_red(further.outcome)) {
    if (!contains(further.text, further.message)) append_paragraph(result.text, further.message);
    append_paragraph(result.text, further.text);
  }
  append_paragraph(result.out, further.out);
  append_paragraph(result.err, further.err);
  std::ranges::move(further.properties, std::back_inserter(result.properties));
}

}  // namespace coord::junit
