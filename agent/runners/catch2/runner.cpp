#include "agent/runners/catch2/runner.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "agent/runners/catch2/session.hpp"
#include "agent/runners/native/program_file.hpp"
#include "common/model/catch2_names.hpp"
#include "common/model/expression.hpp"

namespace coord::runners {
namespace {

/// The words of all its `-m` expressions, in lower case.
std::set<std::string> marks_asked_about(const Selection& selection) {
  std::set<std::string> marks;
  const auto note = [&](const TestFilter& filter) {
    evaluate_expression(filter.m, [&](std::string_view word) { return marks.insert(to_lower(word)).second; });
  };
  for (const auto& filters :
       {selection.all_of, selection.none_of, selection.any_of.value_or(std::vector<TestFilter>{})})
    std::ranges::for_each(filters, note);
  for (const SkipFilter& skip : selection.skips) note(skip.filter);
  for (const SkipFilter& entry : selection.quarantines) note(entry.filter);
  return marks;
}

class Catch2Runner : public TestProgram {
 public:
  explicit Catch2Runner(const WorkerRequest& request)
      : request_(request), command_(request.command, request.args, request.folder) {}

  std::string_view framework() const override { return "Catch2"; }

  std::vector<ListedTest> list() override {
    cases_ = command_.list();
    std::map<Catch2Case, Strings> marks = list_marks();
    std::map<std::string, int> uses;
    std::vector<ListedTest> tests;
    for (const Catch2Case& test : cases_) {
      std::string name = catch2_escaped(trim(test.name));
      if (const int use = ++uses[name]; use > 1) name += fmt::format(" #{}", use);
      const std::string id = request_.file + "::" + name;
      tests.push_back({.test = {.id = id, .classname = replace_all(request_.file, "/", "."), .name = name},
                       .ids = {id, request_.file},
                       .marks = marks[test]});
    }
    return tests;
  }

  std::optional<std::string> end_check() const override try {
    const fs::path program = fs::path(request_.root) / request_.file;
    if (command_.is_version_2()) return "uses Catch2 2, whose main function cannot be told from another";
    // The second is a variable beside Catch2's own `main`.
    if (!file_holds(program, {"libCatch2Main", "_ZN5CatchL12leakDetectorE", "_ZN5Catch12leakDetectorE"}))
      return "may have a main function of its own";
    if (program_holds(program, {"N5Catch17ListenerRegistrarI"})) return "has an event listener";
    return instrumentation_of(program);
  } catch (const Error& error) {
    return fmt::format("may make checks at its end ({})", error.what());
  }

  std::optional<ExitStatus> run_next(TestList& tests) override {
    return Catch2Session(command_, cases_, tests).run();
  }

 private:
  /// Version 2 lists tags only in wrapped lines, so the program is asked about each one that matters.
  std::map<Catch2Case, Strings> list_marks() {
    std::map<Catch2Case, Strings> marks;
    for (const std::string& mark : marks_asked_about(request_.selection)) {
      const std::string tag =
          mark.starts_with('[') && mark.ends_with(']') ? mark.substr(1, mark.size() - 2) : mark;
      if (tag.empty() || tag.find_first_of("[]\\") != std::string::npos) continue;
      for (const Catch2Case& test : command_.list_tagged(tag)) marks[test].push_back(mark);
    }
    return marks;
  }

  const WorkerRequest& request_;
  Catch2Command command_;
  std::vector<Catch2Case> cases_;
};

}  // namespace

std::unique_ptr<TestProgram> catch2_runner(const WorkerRequest& request) {
  return std::make_unique<Catch2Runner>(request);
}

}  // namespace coord::runners
