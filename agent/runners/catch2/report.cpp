#include "agent/runners/catch2/report.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <pugixml.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

std::string text_in(pugi::xml_node node) { return std::string(trim(node.child_value())); }

/// What went wrong in one test, told as Catch2's console reporter would.
class Findings {
 public:
  explicit Findings(pugi::xml_node test) { read(test, ""); }

  std::string text;
  std::string first_failure;
  std::string skip_reason;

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
        // In a test that has ended, a signal was that of a forked child.
        const bool is_signal = kind == "FatalErrorCondition" || !node.child("FatalErrorCondition").empty();
        if (first_failure.empty() && !is_signal) first_failure = failure;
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

catch2_news::TestEnded judge_test(pugi::xml_node test, pugi::xml_node overall) {
  constexpr std::size_t longest_message = 1000;
  const Findings findings(test);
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
  return {std::move(result)};
}

}  // namespace

struct Catch2Report::Tag {
  std::string name;     ///< Starts with a slash if it closes an element.
  std::string element;  ///< If it opens one: that with its attributes and text, as XML.
  std::size_t indentation = 0;
  std::size_t end = 0;
};

struct Catch2Report::Test {
  pugi::xml_document document;
  std::vector<std::pair<std::size_t, pugi::xml_node>> open;  ///< With their indentation. The test is first.
  pugi::xml_node result;
};

Catch2Report::Catch2Report() = default;
Catch2Report::~Catch2Report() = default;

void Catch2Report::feed(std::string_view bytes) {
  constexpr std::string_view beginning = "<?xml ";
  for (auto at = bytes.find(beginning); at != std::string_view::npos; at = bytes.find(beginning, at + 1)) {
    if (std::exchange(has_begun_, true))
      throw Error(
          R"(several processes write Catch2's report. Run a program of several ranks with the runner "command" or "ctest")");
  }
  bytes_.erase(0, read_);
  searched_ -= std::min(searched_, read_);
  read_ = 0;
  bytes_ += bytes;
}

std::optional<Catch2News> Catch2Report::next() {
  while (const auto tag = peek()) {
    if (tag->name == "TestCase" && test_) {
      // Its own failure was taken for that of a child, whose result is therefore still to come.
      if (test_->result.empty()) ++results_of_signals_;
      return end_test();
    }
    read_ = tag->end;
    if (tag->name == "TestCase") test_ = std::make_unique<Test>();
    add(*tag);
    if (tag->name == "TestCase") {
      const pugi::xml_node test = test_->document.document_element();
      return catch2_news::TestBegan{{test.attribute("name").value(), test.attribute("line").as_int()}};
    }
    if (tag->name == "/TestCase" && test_ && !test_->result.empty()) return end_test();
    if ((tag->name == "/Catch" || tag->name == "/Catch2TestRun") && !test_) return catch2_news::Finished{};
  }
  return std::nullopt;
}

std::string Catch2Report::failures_so_far() const {
  return test_ ? head_and_tail(Findings(test_->document.document_element()).text, limits::result_text_bytes)
               : "";
}

// In texts and attributes a `<` is escaped, so a search finds only real tags.
std::optional<Catch2Report::Tag> Catch2Report::peek() {
  const std::string_view bytes = bytes_;
  const auto start = bytes.find('<', read_);
  if (start == std::string_view::npos) return std::nullopt;
  const auto following = bytes.find('<', std::max(start + 1, searched_));
  searched_ = std::min(following, bytes.size());
  const std::string_view piece = bytes.substr(start, searched_ - start);
  // A `>` is not escaped, but a quote is.
  bool quoted = false;
  const auto is_end = [&](char letter) {
    quoted = quoted != (letter == '"');
    return letter == '>' && !quoted;
  };
  const auto size = static_cast<std::size_t>(std::ranges::find_if(piece, is_end) - piece.begin());
  const bool is_last = following == std::string_view::npos;
  if (size == piece.size()) return is_last ? std::nullopt : std::optional(Tag{.end = following});

  const std::string_view before = bytes.substr(read_, start - read_);
  Tag tag{.name = std::string(piece.substr(1, piece.find_first_of(" />", 2) - 1)),
          .indentation = before.size() - (before.find_last_not_of(' ') + 1),
          .end = start + size + 1};
  if (tag.name.find_first_of("/?!") == 0) return tag;
  if (piece[size - 1] == '/') {
    tag.element = piece.substr(0, size + 1);
  } else if (tag.name == "TestCase") {
    tag.element = fmt::format("{}/>", piece.substr(0, size));
  } else if (is_last) {
    return std::nullopt;
  } else {
    tag.element = fmt::format("{}</{}>", piece, tag.name);
  }
  return tag;
}

void Catch2Report::add(const Tag& tag) {
  if (tag.name == "FatalErrorCondition") ++results_of_signals_;
  const bool is_result = tag.name == "OverallResult";
  if (is_result && results_of_signals_ > 0 && !tag.element.starts_with(R"(<OverallResult success="true")")) {
    --results_of_signals_;
    return;
  }
  // The totals that a child writes would close the sections of its parent.
  if (!test_ || tag.element.empty() || tag.name.starts_with("OverallResults")) return;
  auto& open = test_->open;
  while (open.size() > 1 && open.back().first >= tag.indentation) open.pop_back();
  pugi::xml_node parent = open.empty() ? test_->document.root() : open.back().second;
  // An element that two processes have written at once is left out.
  if (!parent.append_buffer(tag.element.data(), tag.element.size(), pugi::parse_escapes, pugi::encoding_utf8))
    return;
  open.emplace_back(tag.indentation, parent.last_child());
  if (is_result) test_->result = parent.last_child();
}

Catch2News Catch2Report::end_test() {
  const std::unique_ptr<Test> test = std::move(test_);
  return judge_test(test->document.document_element(), test->result);
}

}  // namespace coord::runners
