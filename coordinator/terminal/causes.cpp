#include "coordinator/terminal/causes.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "coordinator/terminal/style.hpp"

namespace coord::terminal {
namespace {

class CauseList {
 public:
  void add(CaseRef test) {
    std::string headline = headline_of(test.record->result());
    const auto [place, is_new] = places_.try_emplace(cause_key(headline), causes_.size());
    if (is_new) causes_.push_back({.headline = std::move(headline)});
    causes_[place->second].cases.push_back(test);
  }

  std::vector<Cause> largest_first() && {
    std::ranges::stable_sort(causes_, std::greater{}, [](const Cause& cause) { return cause.cases.size(); });
    return std::move(causes_);
  }

 private:
  std::vector<Cause> causes_;
  std::unordered_map<std::string, std::size_t> places_;
};

/// The last line that pytest marks with "E", which holds the exception of a failed import.
std::string last_marked_line(std::string_view text) {
  const auto at = text.rfind("\nE  ");
  return at == std::string_view::npos ? "" : std::string(trim(first_line(text.substr(at + 2))));
}

}  // namespace

Findings findings_of(const RunRecord& run) {
  Findings findings;
  if (run.counts.red() + run.counts.flaky == 0) return findings;
  CauseList failed;
  CauseList not_run;
  for (std::size_t job = 0; job < run.jobs.size(); ++job) {
    for (const CaseRecord& record : run.jobs[job].cases) {
      const CaseRef test{.job = &run.plan.jobs[job], .record = &record};
      if (record.red() && !record.quarantined()) (never_ran(record.result()) ? not_run : failed).add(test);
      if (record.flaky()) findings.flaky.push_back(test);
    }
  }
  findings.failed = std::move(failed).largest_first();
  findings.not_run = std::move(not_run).largest_first();
  return findings;
}

std::string headline_of(const Result& result) {
  constexpr std::size_t longest = 240;
  std::string line(first_line(trim(result.message)).substr(0, 4 * longest));
  if (result.type == error_type::collection) {
    const std::string exception = last_marked_line(result.text);
    if (!exception.empty() && !contains(line, exception)) line = exception;
  }
  if (line.empty()) {
    line = result.type.empty() ? std::string(name_of(result.outcome)) : result.type;
  } else if (is_red(result.outcome) && !never_ran(result) && !contains(line, result.type)) {
    line = result.type + ": " + line;
  }
  return cut_end(one_line(line), longest);
}

std::string cause_key(std::string_view headline) {
  // The numbers of an assertion are its point.
  const bool asserts = contains(headline, "assert ");
  std::string key;
  for (auto at = headline.find_first_of("0123456789"); at != std::string_view::npos;
       at = headline.find_first_of("0123456789")) {
    key += headline.substr(0, at);
    headline.remove_prefix(at);
    const bool address = headline.starts_with("0x");
    const auto number =
        headline.substr(0, headline.find_first_not_of(address ? "x0123456789abcdefABCDEF" : "0123456789."));
    const bool incidental = address || (!asserts && number.size() > 3);
    key += incidental ? "#" : number;
    headline.remove_prefix(number.size());
  }
  return key.append(headline);
}

bool never_ran(const Result& result) {
  return result.outcome == Outcome::error && result.type == error_type::not_run;
}

std::string describe_fault(const event::Fault& fault) {
  if (fault.text.starts_with(fault.node)) return fault.text;
  std::string device = fault.device ? fmt::format(", GPU {}", fault.device->index) : "";
  if (fault.device && !fault.device->pci.empty()) device += fmt::format(" ({})", fault.device->pci);
  return fmt::format("{}{}: {}", fault.node, device, fault.text);
}

}  // namespace coord::terminal
