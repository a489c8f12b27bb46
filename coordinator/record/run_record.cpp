#include "coordinator/record/run_record.hpp"

#include <algorithm>
#include <cctype>

#include "coordinator/record/empty_job.hpp"

namespace coord {

std::string_view name_of(event::Purpose purpose) {
  constexpr std::array<std::string_view, 6> names{"first", "rest", "steal", "retry", "repeat", "behind"};
  return names.at(static_cast<std::size_t>(purpose));
}

bool CaseRecord::flaky() const {
  if (!settled || !is_pass(result().outcome)) return false;
  return std::ranges::any_of(tries, [](const Try& earlier) { return is_red(earlier.result.outcome); });
}

ExitCode RunRecord::exit_code() const {
  const event::Stop stop = ended ? ended->stop : event::Stop::incomplete;
  if (stop == event::Stop::interrupted) return ExitCode::interrupted;
  if (stop == event::Stop::terminated) return ExitCode::terminated;
  if (stop == event::Stop::misconfigured) return ExitCode::bad_usage;
  if (counts.red() > counts.not_run) return ExitCode::tests_failed;
  if (stop == event::Stop::incomplete || counts.not_run > 0) return ExitCode::incomplete;
  const bool nothing_to_run = std::ranges::equal(plan.jobs, jobs, had_nothing_to_run);
  return nothing_to_run && !plan.shard ? ExitCode::nothing_selected : ExitCode::success;
}

std::string RunRecord::place_of(AttemptId attempt) const {
  return node_of(attempt).name() + ", " + describe_lease(attempts.at(attempt).started.lease);
}

std::string RunRecord::log_of(AttemptId attempt) const {
  constexpr std::size_t longest = 200;
  std::string name = plan.jobs.at(attempts.at(attempt).started.job).label();
  if (name.size() > longest) name.erase(0, name.size() - longest);
  for (char& c : name) {
    const bool plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '@';
    if (!plain) c = c == '/' ? '.' : '_';
  }
  return fmt::format("logs/{}.{}.log", name, attempt);
}

}  // namespace coord
