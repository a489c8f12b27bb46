#include "coordinator/schedule/leave_out.hpp"

#include <algorithm>
#include <set>

#include "coordinator/schedule/masked_exits.hpp"

namespace coord::schedule {
namespace {

using Cases = std::vector<const TestCase*>;

/// For a value of `env`, in which a brace would begin a placeholder.
std::string literal(const std::string& text) { return replace_all(replace_all(text, "{", "{{"), "}", "}}"); }

void append_to_variable(Launch& launch, const std::string& name, const std::string& if_unset,
                        const std::string& text) {
  const std::string inherited = fmt::format("{{env:{}:-{}}}", name, if_unset);
  std::optional<std::string>& value = launch.env.try_emplace(name, inherited).first->second;
  value = value.value_or(if_unset) + literal(text);
}

/// A class name in JUnit does not tell where the module's path ends, so this gives an id for each place.
Strings possible_pytest_ids(const TestCase& test) {
  Strings ids;
  Strings classes = split(test.classname, '.');
  classes.push_back(test.name);
  for (std::string path; classes.size() > 1; path += "/") {
    path += classes.front();
    classes.erase(classes.begin());
    ids.push_back(path + ".py::" + join(classes, "::"));
  }
  return ids;
}

/// `--deselect` also takes the tests whose names only begin with the given one. `-k` can spare those.
std::string pytest_options(const Cases& left_out, const Cases& kept) {
  Strings words;
  Strings exceptions;
  for (const TestCase* test : left_out) {
    std::set<std::string> longer;
    for (const TestCase* other : kept) {
      if (other->id.starts_with(test->id)) longer.insert(other->name.substr(0, other->name.find('[')));
    }
    if (longer.empty()) {
      for (const std::string& id : possible_pytest_ids(*test)) words.push_back("--deselect=" + id);
    } else {
      exceptions.push_back(fmt::format("not ({} and {} and not {})",
                                       test->classname.substr(test->classname.rfind('.') + 1), test->name,
                                       join({longer.begin(), longer.end()}, " and not ")));
    }
  }
  if (!exceptions.empty()) words.insert(words.end(), {"-k", join(exceptions, " and ")});
  return shell_join(words);
}

}  // namespace

void ask_to_leave_out(Launch& launch, const JobRecord& job, const std::vector<TestIndex>& kept) {
  Cases to_run;
  Cases left_out;
  Strings ids;
  Strings gtest_names;
  for (TestIndex index = 0; index < job.cases.size(); ++index) {
    const TestCase& test = job.cases[index].test;
    if (std::ranges::binary_search(kept, index)) {
      to_run.push_back(&test);
    } else if (is_in_quarantine(job.cases[index]) && test.id != launch.file) {
      left_out.push_back(&test);
      ids.push_back(test.id.substr(launch.file.size() + 2));
      gtest_names.push_back(test.classname + "." + test.name);
    }
  }
  launch.env["COORD_LEAVE_OUT"] = literal(join(ids, "\n"));
  append_to_variable(launch, "PYTEST_ADDOPTS", "", " " + pytest_options(left_out, to_run));
  // Its first dash begins what is left out. After an earlier one, this is a pattern that matches nothing.
  append_to_variable(launch, "GTEST_FILTER", "*", ":-:" + join(gtest_names, ":"));
}

}  // namespace coord::schedule
