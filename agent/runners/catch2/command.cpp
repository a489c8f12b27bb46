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
  if (!is_version_2_) {
    const fs::path file = folder_ / "catch2-listing";
    write_file(file, "");
    const Captured answer = capture(with(specs, {"--list-tests", "-r", "xml", "-o", file}));
    auto cases = parse_catch2_listing(read_file(file));
    if (cases && answer.status->code()) return std::move(*cases);
    if (cases || !contains(answer.out, " test cases:\n")) throw ListingFailed("--list-tests", answer);
    is_version_2_ = true;
  }
  // Its exit code is the number of tests.
  const Captured answer = capture(with(specs, {"--list-test-names-only", "-v", "high"}));
  std::vector<Catch2Case> cases = parse_catch2_names(answer.out);
  if (answer.status->signal() || (cases.empty() && !answer.ok()))
    throw ListingFailed("--list-test-names-only", answer);
  return cases;
}

ChildOptions Catch2Command::running(const std::optional<Strings>& names) const {
  const Strings flags{"-r", "xml", "-o", report_file()};
  if (!names) return with(specs_, flags);
  const fs::path file = folder_ / "catch2-tests";
  std::string lines;
  for (const std::string& name : *names) lines += catch2_spec(name) + "\n";
  write_file(file, lines);
  return with({"-f", file}, flags);
}

ChildOptions Catch2Command::with(const Strings& specs, const Strings& flags) const {
  ChildOptions options{.command = words_, .session = Session::shared};
  for (const Strings& more : {Strings{"--order", "decl"}, flags, specs})
    options.command.insert(options.command.end(), more.begin(), more.end());
  return options;
}

}  // namespace coord::runners
