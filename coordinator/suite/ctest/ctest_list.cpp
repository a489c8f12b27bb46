#include "coordinator/suite/ctest/ctest_list.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "common/base/child.hpp"
#include "common/base/error.hpp"
#include "common/base/glob.hpp"
#include "common/model/expression.hpp"
#include "common/model/placeholders.hpp"
#include "coordinator/suite/ctest/build_folder.hpp"
#include "coordinator/suite/ctest/properties.hpp"
#include "coordinator/suite/selection/candidates.hpp"

namespace coord::suite {
namespace {

/// CTest empties the log of its last run even when it only lists. So it is asked in a folder of its own,
/// which names the build folder as its one subfolder.
class CtestQuery {
 public:
  CtestQuery(const fs::path& root, Strings args) : root_(root), args_(std::move(args)) {
    write_file(folder_.path() / "CTestTestfile.cmake",
               fmt::format("subdirs([====[{}]====])\n", root.string()));
    write_file(folder_.path() / "CTestCustom.cmake", fmt::format(R"(
include([====[{0}/CTestCustom.cmake]====] OPTIONAL)
include([====[{0}/CTestCustom.ctest]====] OPTIONAL)
foreach(hook CTEST_CUSTOM_PRE_TEST CTEST_CUSTOM_POST_TEST)
  if(NOT "${{${{hook}}}}" STREQUAL "")
    file(TOUCH "${{CMAKE_CURRENT_LIST_DIR}}/${{hook}}")
  endif()
  unset(${{hook}})
endforeach()
)",
                                                                 root.string()));
  }

  nlohmann::json tests() const {
    const Captured answer = ask({"--show-only=json-v1"});
    // Complaints about a test's expressions come first.
    const auto start = ("\n" + answer.out).find("\n{");
    if (!answer.ok() || start == std::string::npos) {
      throw Error(
          "ctest cannot list the tests of {}: {}. It must be of CMake 3.14 or later, and `ctest -N` must "
          "work there",
          root_.string(),
          answer.err.empty() ? "it " + answer.status->describe() : join(split_lines(trim(answer.err)), " "));
    }
    return nlohmann::json::parse(valid_utf8(answer.out.substr(start))).at("tests");
  }

  /// The programs that CTest cannot find, by the names of their tests. Its JSON leaves them out.
  std::map<std::string, std::string> missing_programs() const {
    constexpr std::string_view complaint = "Could not find executable ";
    std::map<std::string, std::string> programs;
    std::string program;
    for (const std::string& line : split_lines(ask({"-N", "-V"}).out)) {
      if (line.starts_with(complaint)) program = line.substr(complaint.size());
      if (!program.empty() && wildcard_matches("  Test *#*: *", line))
        programs[line.substr(line.find(": ") + 2)] = std::exchange(program, {});
    }
    return programs;
  }

  /// Known once it has been asked.
  bool has_hook(const char* name) const { return fs::exists(folder_.path() / name); }

 private:
  Captured ask(const Strings& flags) const try {
    Strings command{ctest_program(root_)};
    command.insert(command.end(), args_.begin(), args_.end());
    command.insert(command.end(), flags.begin(), flags.end());
    return capture({.command = command, .cwd = folder_.path(), .session = Session::shared});
  } catch (const Error& error) {
    throw Error("{}. The runner \"ctest\" needs CMake on this machine, to list the tests of {}", error.what(),
                root_.string());
  }

  fs::path root_;
  Strings args_;
  TempFolder folder_{"coord-ctest"};
};

Strings arguments_for_ctest(const Config& config, const Request& request) {
  const Environment env = own_environment();
  Strings args = expand(default_launch(config, request).args, {.root = config.root, .env = &env});
  args.insert(args.end(), request.extra_args.begin(), request.extra_args.end());
  return args;
}

void check_hooks(const CtestQuery& query, const Config& config, Strings& warnings) {
  const std::string file = config.root / "CTestCustom.cmake";
  if (query.has_hook("CTEST_CUSTOM_PRE_TEST") && config.prepare.empty())
    throw Error(
        "{} sets CTEST_CUSTOM_PRE_TEST, which coord does not run. Make it a [[prepare]] step in coord.toml",
        file);
  if (query.has_hook("CTEST_CUSTOM_POST_TEST"))
    warnings.push_back(file + " sets CTEST_CUSTOM_POST_TEST, which coord does not run");
}

std::string why_no_command(const std::string& program) {
  if (program.empty() || program == "NOT_AVAILABLE")
    return R"(CTest has no command for it in this configuration. Name one, as in `coord run -- -C Release`)";
  return fmt::format("CTest cannot find its program {}. Build the project first", program);
}

CtestList read_list(const CtestQuery& query, const nlohmann::json& tests, const CtestDefaults& defaults) {
  const bool lacks_commands =
      std::ranges::any_of(tests, [](const auto& test) { return !test.contains("command"); });
  auto missing = lacks_commands ? query.missing_programs() : std::map<std::string, std::string>{};
  CtestList list;
  for (const nlohmann::json& test : tests) {
    const std::string stated = test.at("name");
    std::string name = stated;
    for (int use = 2; list.tests.contains(name); ++use) name = fmt::format("{} #{}", stated, use);
    list.tests[name] =
        read_ctest_entry(test, test.contains("command") ? "" : why_no_command(missing[stated]), defaults);
  }
  return list;
}

}  // namespace

bool CtestEntry::matches(const std::string& name, const TestFilter& filter) const {
  const auto fits = [&](const std::string& pattern) {
    return wildcard_matches(pattern, name) || wildcard_matches(pattern, "::" + name);
  };
  const auto is_keyword = [&](std::string_view word) { return contains(to_lower(name), to_lower(word)); };
  const auto is_label = [&](std::string_view word) { return std::ranges::count(labels, word) > 0; };
  return filter.names.empty() && (filter.ids.empty() || std::ranges::count(filter.ids, name) > 0) &&
         (filter.patterns.empty() || std::ranges::any_of(filter.patterns, fits)) &&
         evaluate_expression(filter.k, is_keyword).value_or(false) &&
         evaluate_expression(filter.m, is_label).value_or(false);
}

Strings CtestList::programs() const {
  std::set<std::string> programs;
  for (const auto& [name, entry] : tests) programs.insert(entry.program);
  programs.erase("");
  return {programs.begin(), programs.end()};
}

CtestList list_ctest(const Config& config, const Request& request) try {
  const std::string root = config.root;
  if (std::error_code ignored; !fs::exists(config.root / "CTestTestfile.cmake", ignored)) {
    throw Error(
        "{} has no CTestTestfile.cmake. Set `root` to the build folder of a CMake project that calls "
        "enable_testing()",
        root);
  }
  const Strings args = arguments_for_ctest(config, request);
  auto query = std::make_unique<const CtestQuery>(config.root, args);
  const nlohmann::json tests = query->tests();
  if (tests.empty() && args.empty())
    throw Error("CTest finds no test in {}. Configure the project with its tests turned on, and build it",
                root);

  const auto states_timeout = [](const std::vector<Setting>& settings) {
    return std::ranges::count(settings, "timeout", &Setting::key) > 0;
  };
  CtestDefaults defaults{.base = config.base, .root = config.root, .costs = ctest_costs(config.root)};
  if (!states_timeout(config.defaults.values) && !states_timeout(request.overrides))
    defaults.timeout = ctest_default_timeout(config.root);
  CtestList list = read_list(*query, tests, defaults);
  check_hooks(*query, config, list.warnings);
  list.tidying = std::async(std::launch::async, [done = std::move(query)]() mutable { done.reset(); });
  return list;
} catch (const nlohmann::json::exception& error) {
  throw Error(
      "ctest's list of the tests in {} cannot be read: {}. See what `ctest --show-only=json-v1` prints there",
      config.root.string(), error.what());
}

}  // namespace coord::suite
