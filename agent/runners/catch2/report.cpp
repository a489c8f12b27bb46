#include "agent/runners/catch2/report.hpp"

#include <algorithm>

#include <pugixml.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

constexpr std::string_view test_opening = "<TestCase ";
constexpr std::string_view test_closing = "</TestCase>";

bool load_xml(pugi::xml_document& document, std::string_view xml) {
  return document.load_buffer(xml.data(), xml.size(), pugi::parse_default & ~pugi::parse_wconv_attribute,
                              pugi::encoding_utf8);
}

pugi::xml_node load_test(pugi::xml_document& document, std::string_view xml) {
  if (!load_xml(document, xml)) throw Error("Catch2's report is broken. Has a forked process written to it?");
  return document.document_element();
}

std::string text_in(pugi::xml_node node) { return std::string(trim(node.child_value())); }

/// What went wrong in one test, told as Catch2's console reporter would.
class Findings {
 public:
  explicit Findings(pugi::xml_node test) { read(test, ""); }

  std::string text;
  std::string first_failure;
  std::string skip_reason;
  bool is_fatal = false;

 private:
  void read(pugi::xml_node parent, const std::string& sections) {
    std::string messages;
    for (const pugi::xml_node node : parent.children()) {
      const std::string_view kind = node.name();
      if (kind == "Section") {
        read(node, fmt::format("{}  in section {}\n", sections, node.attribute("name").value()));
      } else if (kind == "Info") {
        messages += fmt::format("  with message: {}\n", text_in(node));
      } else if (kind == "Skip" && skip_reason.empty()) {
        skip_reason = text_in(node);
      } else if (const std::string failure = failure_in(node); !failure.empty()) {
        if (first_failure.empty()) first_failure = failure;
        text += fmt::format("{}:{}: FAILED: {}\n{}{}", node.attribute("filename").value(),
                            node.attribute("line").value(), failure, sections, std::exchange(messages, {}));
      } else if (kind == "Expression") {
        messages.clear();
      }
    }
  }

  /// Empty if the node is no failure.
  std::string failure_in(pugi::xml_node node) {
    const std::string_view kind = node.name();
    is_fatal = is_fatal || kind == "FatalErrorCondition";
    if (kind == "Exception") return "unexpected exception: " + text_in(node);
    if (kind == "Failure" || kind == "FatalErrorCondition")
      return text_in(node).empty() ? "failed" : text_in(node);
    if (kind != "Expression" || node.attribute("success").as_bool()) return "";
    const std::string original = text_in(node.child("Original"));
    const std::string expanded = text_in(node.child("Expanded"));
    Strings parts{fmt::format("{}( {} )", node.attribute("type").value(), original)};
    if (expanded != original) parts.push_back("with expansion: " + expanded);
    for (const pugi::xml_node inner : node.children()) {
      if (std::string cause = failure_in(inner); !cause.empty()) parts.push_back(std::move(cause));
    }
    return join(parts, " ");
  }
};

catch2_news::TestEnded judge_test(pugi::xml_node test) {
  constexpr std::size_t longest_message = 1000;
  const Findings findings(test);
  const pugi::xml_node overall = test.child("OverallResult");
  const auto printed = [&](const char* stream) {
    const std::string text = text_in(overall.child(stream));
    return text.empty() ? text : head_and_tail(text, limits::result_text_bytes) + "\n";
  };
  const std::string tags = to_lower(test.attribute("tags").value());
  const bool may_fail = contains(tags, "[!mayfail]") || contains(tags, "[!shouldfail]");
  Result result{.out = printed("StdOut"), .err = printed("StdErr")};
  if (!overall.attribute("success").as_bool()) {
    result.outcome = Outcome::failed;
    result.type = "catch2.failure";
    result.message = !findings.first_failure.empty() ? findings.first_failure.substr(0, longest_message)
                     : may_fail                      ? "it passed, though it is tagged to fail"
                                                     : "failed";
    result.text = head_and_tail(findings.text, limits::result_text_bytes);
  } else if (may_fail && !findings.first_failure.empty()) {
    result.outcome = Outcome::xfailed;
    result.type = "catch2.xfail";
    result.message = findings.first_failure.substr(0, longest_message);
  } else if (overall.attribute("skips").as_int() > 0) {
    result.outcome = Outcome::skipped;
    result.type = "catch2.skip";
    result.message = findings.skip_reason.empty() ? "skipped" : findings.skip_reason;
  }
  return {std::move(result), findings.is_fatal};
}

}  // namespace

std::optional<std::vector<Catch2Case>> parse_catch2_listing(std::string_view xml) {
  pugi::xml_document document;
  if (!load_xml(document, xml) || !document.child("MatchingTests")) return std::nullopt;
  std::vector<Catch2Case> cases;
  for (const pugi::xml_node test : document.child("MatchingTests").children("TestCase"))
    cases.push_back({text_in(test.child("Name")), test.child("SourceInfo").child("Line").text().as_int()});
  return cases;
}

std::vector<Catch2Case> parse_catch2_names(std::string_view output) {
  std::vector<Catch2Case> cases;
  for (const std::string& line : split_lines(output)) {
    const auto place = line.rfind("\t@");
    const auto number = parse_integer(line.substr(line.rfind(':') + 1));
    if (place == std::string::npos || !number) continue;
    std::string_view name = std::string_view(line).substr(0, place);
    if (name.starts_with("\"#")) name = name.substr(1, name.size() - 2);
    cases.push_back({std::string(trim(name)), static_cast<int>(*number)});
  }
  return cases;
}

void Catch2Report::feed(std::string_view bytes) {
  constexpr std::string_view beginning = "<?xml ";
  for (auto at = bytes.find(beginning); at != std::string_view::npos; at = bytes.find(beginning, at + 1)) {
    if (std::exchange(has_begun_, true))
      throw Error(
          R"(several processes write Catch2's report. Run a program of several ranks with the runner "command" or "ctest")");
  }
  bytes_ += bytes;
}

// In texts and attributes a `<` is escaped, so a search finds only real tags.
std::optional<Catch2News> Catch2Report::next() { return in_test_ ? next_end() : next_start(); }

std::optional<Catch2News> Catch2Report::next_start() {
  const auto start = bytes_.find(test_opening);
  if (start == std::string::npos) {
    if (!contains(bytes_, "</Catch>") && !contains(bytes_, "</Catch2TestRun>")) return std::nullopt;
    bytes_.clear();
    return catch2_news::Finished{};
  }
  bytes_.erase(0, start);
  // A `>` is not escaped, but a quote is.
  bool quoted = false;
  const auto end = std::ranges::find_if(bytes_, [&](char letter) {
    quoted = quoted != (letter == '"');
    return letter == '>' && !quoted;
  });
  if (end == bytes_.end()) return std::nullopt;
  pugi::xml_document document;
  const pugi::xml_node test = load_test(document, std::string(bytes_.begin(), end) + "/>");
  in_test_ = true;
  searched_ = 0;
  return catch2_news::TestBegan{
      {std::string(trim(test.attribute("name").value())), test.attribute("line").as_int()}};
}

std::optional<Catch2News> Catch2Report::next_end() {
  const auto closing = bytes_.find(test_closing, searched_);
  if (closing == std::string::npos) {
    searched_ = bytes_.size() - std::min(bytes_.size(), test_closing.size());
    return std::nullopt;
  }
  const std::size_t size = closing + test_closing.size();
  pugi::xml_document document;
  Catch2News ended = judge_test(load_test(document, std::string_view(bytes_).substr(0, size)));
  bytes_.erase(0, size);
  in_test_ = false;
  return ended;
}

}  // namespace coord::runners
