#include "common/junit/reader.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include <pugixml.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/junit/elements.hpp"
#include "common/model/limits.hpp"

namespace coord::junit {
namespace {

/// What an element and those below it tell of failure.
struct Evidence {
  std::int64_t red_cases = 0;
  std::int64_t red_earlier_tries = 0;

  void add(const Evidence& other) {
    red_cases += other.red_cases;
    red_earlier_tries += other.red_earlier_tries;
  }
};

/// Joins two entries of one name: the worse outcome wins, and no message is lost.
void fold(Case& first, Case second) {
  first.result.duration += second.result.duration;
  absorb(first.result, std::move(second.result));
  std::ranges::move(second.earlier, std::back_inserter(first.earlier));
}

/// Flattens a tree of suites.
class SuiteReader {
 public:
  explicit SuiteReader(std::string origin) : origin_(std::move(origin)) {}

  Report read(pugi::xml_node root) && {
    visit(root, "", 0);
    for (Suite& suite : report_.suites) {
      for (Case& entry : suite.cases) give_id(entry.test);
    }
    return std::move(report_);
  }

 private:
  Evidence visit(pugi::xml_node element, const std::string& parent, std::size_t depth) {
    if (depth >= limits::nesting) {
      throw Error("{}: its elements are nested more than {} deep", origin_, limits::nesting);
    }
    const bool is_suite = is(element, "testsuite");
    const std::string own_name = attribute(element, "name");
    Suite suite = read_suite(element);
    suite.name = parent.empty() || own_name.empty() ? parent + own_name : parent + "/" + own_name;
    const std::size_t place = report_.suites.size();

    Evidence evidence;
    for (const Case& entry : suite.cases) {
      evidence.add({is_red(entry.result.outcome) ? 1 : 0, std::ssize(entry.earlier)});
    }
    // Unknown elements are searched too, since a failure may hide in one.
    for (const pugi::xml_node child : element.children()) {
      if (child.type() != pugi::node_element || is_read_with_its_suite(child)) continue;
      evidence.add(visit(child, is_suite ? suite.name : parent, depth + 1));
    }
    if (auto error = unexplained_counts(element, evidence)) {
      suite.cases.push_back(suite_case(suite, std::move(*error)));
      ++evidence.red_cases;
    }
    if (is_suite || !suite.cases.empty()) {
      report_.suites.insert(report_.suites.begin() + static_cast<std::ptrdiff_t>(place), std::move(suite));
    }
    return evidence;
  }

  static bool is_read_with_its_suite(pugi::xml_node child) {
    return std::ranges::any_of(
        std::array{"testcase", "properties", "system-out", "system-err", "failure", "error"},
        [&](const char* name) { return is(child, name); });
  }

  static Suite read_suite(pugi::xml_node element) {
    Suite suite{.name = attribute(element, "name"),
                .hostname = attribute(element, "hostname"),
                .timestamp = attribute(element, "timestamp"),
                .properties = read_properties(element),
                .out = child_text(element, "system-out"),
                .err = child_text(element, "system-err")};
    std::unordered_map<std::string, std::size_t> places;
    for (const pugi::xml_node child : element.children()) {
      if (is(child, "testcase")) {
        add_case(suite, read_case(child), places);
      } else if (is(child, "error") || is(child, "failure")) {
        add_case(suite, suite_case(suite, read_verdict(child, Outcome::error)), places);
      }
    }
    return suite;
  }

  /// A name that comes again is the same test if either entry is red: pytest writes a failure and the
  /// teardown error after it that way, and others write retries. Otherwise it is a test of its own.
  static void add_case(Suite& suite, Case entry, std::unordered_map<std::string, std::size_t>& places) {
    if (!entry.test.name.empty()) {
      const auto [place, is_new] =
          places.try_emplace(entry.test.classname + '\0' + entry.test.name, suite.cases.size());
      if (!is_new) {
        Case& first = suite.cases[place->second];
        if (is_red(first.result.outcome) || is_red(entry.result.outcome))
          return fold(first, std::move(entry));
      }
    }
    suite.cases.push_back(std::move(entry));
  }

  static Case suite_case(const Suite& suite, Result result) {
    return {.test = {.classname = suite.name, .name = "(suite)"}, .result = std::move(result)};
  }

  /// Surefire counts the failed tries of a flaky test, so those explain a count too.
  static std::optional<Result> unexplained_counts(pugi::xml_node element, const Evidence& evidence) {
    const std::int64_t failures = read_count(element, "failures");
    const std::int64_t errors = read_count(element, "errors");
    if (evidence.red_cases > 0 || failures + errors <= evidence.red_earlier_tries) return std::nullopt;
    return error_result("counts", fmt::format("the report counts {} and {}, but names no such case",
                                              counted(failures, "failure"), counted(errors, "error")));
  }

  void give_id(TestCase& test) {
    if (test.name.empty()) test.name = "(unnamed)";
    const std::string prefix = test.classname.empty() ? "" : test.classname + "::";
    const std::string name = test.name;
    while (!ids_.insert(prefix + test.name).second) {
      test.name = fmt::format("{} #{}", name, ++repeats_[prefix + name] + 1);
    }
    test.id = prefix + test.name;
  }

  std::string origin_;
  Report report_;
  std::unordered_set<std::string> ids_;
  std::unordered_map<std::string, std::size_t> repeats_;
};

/// pugixml lets text and further elements stand beside the root, where a failure would go unseen.
pugi::xml_node only_root(const pugi::xml_document& document, const std::string& origin) {
  const pugi::xml_node root = document.document_element();
  if (!root) throw Error("{}: not XML: it holds no element", origin);
  if (root.previous_sibling() || root.next_sibling()) {
    throw Error("{}: not well-formed XML: something stands outside <{}>", origin, printable(root.name()));
  }
  return root;
}

}  // namespace

Report parse_report(std::string xml, const std::string& origin) {
  if (xml.empty()) throw Error("{}: the file is empty", origin);
  // Parsing as a fragment keeps stray text for `only_root` to see. It also uses up the last byte.
  xml.append(4, '\0');
  pugi::xml_document document;
  const auto parsed =
      document.load_buffer_inplace(xml.data(), xml.size(), pugi::parse_default | pugi::parse_fragment);
  if (!parsed) {
    throw Error("{}: not well-formed XML at byte {}: {}", origin, parsed.offset,
                to_lower(parsed.description()));
  }
  const pugi::xml_node root = only_root(document, origin);
  if (!is(root, "testsuites") && !is(root, "testsuite")) {
    throw Error("{}: not JUnit: its root is <{}>, not <testsuites> or <testsuite>", origin,
                printable(root.name()));
  }
  return SuiteReader(origin).read(root);
}

Report read_report(const fs::path& path) { return parse_report(read_file(path), path.string()); }

}  // namespace coord::junit
