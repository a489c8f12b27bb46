#include "coordinator/schedule/lead_in.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace coord::schedule {
namespace {

void add_lead_in(WorkItem& item, const JobRecord& job, const std::vector<TestIndex>& wanted) {
  std::set<TestIndex> tests(item.tests.begin(), item.tests.end());
  for (const TestIndex test : wanted) {
    if (ended_its_process(job.cases[test])) continue;
    if (tests.insert(test).second) item.lead_in.insert(test);
  }
  item.tests.assign(tests.begin(), tests.end());
}

bool was_passed_over(const CaseRecord& test) {
  return test.settled && !test.red() && !is_pass(test.result().outcome);
}

}  // namespace

bool ended_its_process(const Result& result) {
  return result.type == error_type::crash || result.type == error_type::timeout;
}

bool ended_its_process(const CaseRecord& test) {
  return !test.tries.empty() && ended_its_process(test.result());
}

std::vector<std::vector<TestIndex>> tied_tests(const std::vector<std::string_view>& ids, TestIndex first,
                                               const std::vector<Strings>& ties) {
  std::unordered_map<std::string_view, TestIndex> indices;
  for (TestIndex place = 0; place < ids.size() && !ties.empty(); ++place)
    indices.emplace(ids[place], first + place);
  std::vector<std::vector<TestIndex>> groups;
  for (const Strings& tie : ties) {
    std::set<TestIndex> group;
    for (const std::string& id : tie) {
      if (const auto found = indices.find(id); found != indices.end()) group.insert(found->second);
    }
    if (group.size() > 1) groups.emplace_back(group.begin(), group.end());
  }
  return groups;
}

bool has_dependants(const JobRecord& job, TestIndex test) {
  return std::ranges::any_of(
      job.ties, [&](const auto& tie) { return test < tie.back() && std::ranges::binary_search(tie, test); });
}

bool is_tied_to(const JobRecord& job, TestIndex test, const std::vector<TestIndex>& others) {
  return std::ranges::any_of(job.ties, [&](const auto& tie) {
    const auto is_member = [&](TestIndex each) { return std::ranges::binary_search(tie, each); };
    return is_member(test) && std::ranges::any_of(others, is_member);
  });
}

void add_earlier_tests(WorkItem& item, const JobRecord& job, TestIndex end) {
  std::vector<TestIndex> earlier(end - job.collected_from);
  std::iota(earlier.begin(), earlier.end(), job.collected_from);
  add_lead_in(item, job, earlier);
}

void add_tied_tests(WorkItem& item, const JobRecord& job) {
  const std::set<TestIndex> own(item.tests.begin(), item.tests.end());
  std::vector<TestIndex> earlier;
  for (const auto& tie : job.ties) {
    const auto last =
        std::find_if(tie.rbegin(), tie.rend(), [&](TestIndex test) { return own.contains(test); });
    earlier.insert(earlier.end(), last, tie.rend());
  }
  if (!earlier.empty()) add_lead_in(item, job, earlier);
}

bool add_dependants(WorkItem& item, const JobRecord& job) {
  std::set<TestIndex> tests(item.tests.begin(), item.tests.end());
  for (const auto& tie : job.ties) {
    bool after_failure = false;
    for (const TestIndex test : tie) {
      const CaseRecord& known = job.cases[test];
      if (after_failure && was_passed_over(known)) tests.insert(test);
      after_failure |= tests.contains(test) && !known.tries.empty() && is_red(known.result().outcome);
    }
  }
  if (tests.size() == item.tests.size()) return false;
  item.tests.assign(tests.begin(), tests.end());
  return true;
}

}  // namespace coord::schedule
