#include "agent/runners/catch2/command.hpp"

#include <algorithm>
#include <set>

#include "agent/runners/native/test_program.hpp"
#include "common/model/catch2_names.hpp"

namespace coord::runners {
namespace {

using Options = std::set<std::string_view>;

/// Any other option is taken to have a value, as most of a program's own do.
const Options without_value{"-s",
                            "--success",
                            "-b",
                            "--break",
                            "-e",
                            "--nothrow",
                            "-i",
                            "--invisibles",
                            "-a",
                            "--abort",
                            "-#",
                            "--filenames-as-tags",
                            "--skip-benchmarks",
                            "--benchmark-no-analysis",
                            "--allow-running-no-tests"};
/// Catch2 refuses an option that comes twice, so these have to go.
const Options overridden{"-a",           "--abort",    "-x", "--abortx",    "-o",      "--out",
                         "-r",           "--reporter", "-v", "--verbosity", "--order", "--shard-count",
                         "--shard-index"};

}  // namespace

Catch2Command::Catch2Command(Strings command, const Strings& args, fs::path folder)
    : words_(std::move(command)), folder_(std::move(folder)) {
  // Those after `--` are in the command only where it has `{args}`.
  for (Strings own = args; !own.empty(); own.pop_back()) {
    const auto found = std::ranges::find_end(words_, own);
    if (found.empty()) continue;
    words_.erase(found.begin(), found.end());
    sort_arguments(own);
    return;
  }
}

void Catch2Command::sort_arguments(const Strings& args) {
  for (auto word = args.begin(); word != args.end();) {
    const bool is_option = word->starts_with('-');
    const std::string option = word->substr(0, word->find_first_of("=:"));
    auto end = word + 1;
    if (is_option && option == *word && !without_value.contains(option) && end != args.end() &&
        end->find_first_of("-[~") != 0)
      ++end;
    Strings& kept = !is_option || option == "-f" || option == "--input-file" ? specs_ : words_;
    if (!overridden.contains(option)) kept.insert(kept.end(), word, end);
    word = end;
  }
}

std::vector<Catch2Case> Catch2Command::list(const Strings& specs) {
  if (auto cases = is_version_2_ ? std::nullopt : list_version_3(specs)) return std::move(*cases);
  is_version_2_ = true;
  std::vector<Catch2Case> cases;
  for (Catch2ListedName& listed : list_version_2(specs)) cases.push_back(with_whole_name(std::move(listed)));
  return cases;
}

std::optional<std::vector<Catch2Case>> Catch2Command::list_version_3(const Strings& specs) const {
  const fs::path file = folder_ / "catch2-listing";
  write_file(file, "");
  const Captured answer = capture(with(specs, {"--list-tests", "-r", "xml", "-o", file}));
  auto cases = parse_catch2_listing(read_file(file));
  if (!cases && contains(answer.out, " test cases:\n")) return std::nullopt;
  if (!cases || !answer.status->code()) throw ListingFailed("--list-tests", answer);
  if (std::ranges::any_of(*cases, [](const Catch2Case& test) { return contains(test.name, "\\x"); })) {
    capture(with(specs, {"--list-tests", "-r", "console", "-v", "quiet", "-o", file}));
    respell_catch2_names(read_file(file), *cases);
  }
  return cases;
}

std::vector<Catch2ListedName> Catch2Command::list_version_2(const Strings& specs) const {
  // Its exit code is the number of tests.
  const Captured answer = capture(with(specs, {"--list-test-names-only", "-v", "high"}));
  std::vector<Catch2ListedName> names = parse_catch2_names(answer.out);
  if (answer.status->signal() || (names.empty() && !answer.ok()))
    throw ListingFailed("--list-test-names-only", answer);
  return names;
}

/// Only the program can tell the first lines of a name from its other output.
Catch2Case Catch2Command::with_whole_name(Catch2ListedName listed) const {
  Catch2Case whole = listed.test;
  for (Strings& above = listed.lines_above; !above.empty(); above.pop_back()) {
    const std::string longer = above.back() + "\n" + whole.name;
    const auto found = list_version_2({catch2_spec("*" + longer)});
    if (std::ranges::count(found, listed.test, &Catch2ListedName::test) == 0) break;
    whole.name = longer;
  }
  return whole;
}

ChildOptions Catch2Command::running(const std::optional<Strings>& names) const {
  const Strings flags{"-r", "xml", "-o", report_file()};
  if (!names) return with(specs_, flags);
  const fs::path file = folder_ / "catch2-tests";
  Strings specs{"-f", file};
  std::string lines;
  for (const std::string& name : *names) {
    // The file has a line for each name. An argument adds to it if it starts with a comma.
    if (contains(name, "\n")) {
      specs.push_back("," + catch2_spec(name));
    } else {
      lines += catch2_spec(name) + "\n";
    }
  }
  write_file(file, lines);
  return with(specs, flags);
}

ChildOptions Catch2Command::with(const Strings& specs, const Strings& flags) const {
  ChildOptions options{.command = words_, .session = Session::shared};
  for (const Strings& more : {Strings{"--order", "decl"}, flags, specs})
    options.command.insert(options.command.end(), more.begin(), more.end());
  return options;
}

}  // namespace coord::runners
