#include "agent/devices/probe.hpp"

#include <algorithm>
#include <random>

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/json.hpp"

namespace coord::devices {

// The order and each report are a line of JSON. A probe reports after every stage, since the next may hang.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Confinement, cores, hidden, user_namespace)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuntimeDevice, pci, uuid)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuntimeFailure, text, cause)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeRequest, vendor, wanted, allows_others, bytes, confinement)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeReport, stage, runtime, seen, failure, wrong_data)

namespace {

using ProbeStage = ProbeReport::Stage;

std::string line_of(const nlohmann::json& value) { return compact_json(value) + "\n"; }

/// What a runtime cannot tell does not count against it.
bool may_be(const RuntimeDevice& seen, const RuntimeDevice& wanted) {
  return (seen.pci.empty() || seen.pci == wanted.pci) &&
         (seen.uuid.empty() || seen.uuid.starts_with(wanted.uuid));
}

std::string list_devices(const std::vector<RuntimeDevice>& devices, bool with_uuids) {
  Strings names;
  for (const RuntimeDevice& device : devices)
    names.push_back((device.pci.empty() ? "a GPU" : device.pci) + (with_uuids ? " " + device.uuid : ""));
  return names.empty() ? "no GPU" : join(names, ", ");
}

/// The runtime's numbers for them. No other device is touched: it may be someone else's.
std::vector<int> find_wanted(const ProbeRequest& order, const std::vector<RuntimeDevice>& seen) {
  std::vector<int> numbers;
  for (int number = 0; number < std::ssize(seen); ++number) {
    const auto is_it = [&](const RuntimeDevice& wanted) { return may_be(seen[number], wanted); };
    if (std::ranges::any_of(order.wanted, is_it)) numbers.push_back(number);
  }
  if (order.allows_others ? !numbers.empty() : std::ranges::equal(seen, order.wanted, may_be)) return numbers;
  const bool with_uuids = !order.wanted.empty() && !order.wanted.front().uuid.empty();
  throw RuntimeFailure{fmt::format("the runtime shows {} in place of {}", list_devices(seen, with_uuids),
                                   list_devices(order.wanted, with_uuids))};
}

bool copies_truly(Runtime& runtime, int device, std::size_t bytes) {
  // Of a prime length, so that pages in the wrong place show too.
  std::string block(4093, '\0');
  std::ranges::generate(block, std::minstd_rand(::getpid() + device));
  std::string pattern;
  while (pattern.size() + block.size() <= std::min(bytes, ProbeRequest{}.bytes)) pattern += block;
  std::string back(pattern.size(), '\0');
  runtime.copy_there_and_back(device, bytes, pattern, back);
  return back == pattern;
}

void run_probe(const ProbeRequest& order, ProbeReport& report) {
  const auto reach = [&](ProbeStage stage) {
    report.stage = stage;
    write_all(helper_fd, line_of(report));
  };
  enter(order.confinement);
  const auto runtime = Runtime::load(order.vendor);
  reach(ProbeStage::loaded);
  const std::vector<RuntimeDevice> seen = runtime->start();
  report.runtime = runtime->name();
  for (const RuntimeDevice& device : seen) report.seen.push_back(device.pci);
  reach(ProbeStage::started);
  const std::vector<int> numbers = find_wanted(order, seen);
  reach(ProbeStage::found);
  for (const int number : numbers) {
    report.wrong_data = !copies_truly(*runtime, number, order.bytes);
    if (report.wrong_data) throw RuntimeFailure{"data that was copied to it came back changed"};
  }
  reach(ProbeStage::passed);
}

}  // namespace

Probe::Probe(const ProbeRequest& order, const Environment& env, Seconds limit)
    : process_(std::in_place, probe_role, env), limit_(limit), deadline_(monotonic_now() + limit) {
  process_->send(line_of(order));
}

ProbeReport Probe::report(int stop_fd) {
  ProbeReport report;
  while (const auto line = process_->receive(deadline_, stop_fd)) {
    const auto json = nlohmann::json::parse(*line, nullptr, false);
    if (json.is_object()) report = json.get<ProbeReport>();
    if (report.passed() || !report.failure.text.empty()) return report;
  }
  const auto status = process_->has_ended() ? process_->finish() : std::nullopt;
  report.failure.text = status ? "the process that tried it " + status->describe()
                               : "the runtime gave no answer in " + format_duration(limit_);
  report.timed_out = !status;
  process_.reset();
  return report;
}

void Probe::release() {
  if (process_) process_->close_input();
}

void Probe::finish() {
  if (process_) process_->finish();
}

int probe_main() {
  become_helper();
  std::string input;
  while (!input.ends_with('\n')) {
    if (read_some(helper_fd, input) == ReadStatus::closed) return 1;
  }
  ProbeReport report;
  try {
    run_probe(nlohmann::json::parse(input).get<ProbeRequest>(), report);
  } catch (const RuntimeFailure& failure) {
    report.failure = failure;
  } catch (const std::exception& error) {
    report.failure = {error.what()};
  }
  if (!report.passed()) write_all(helper_fd, line_of(report));
  while (report.passed() && read_some(helper_fd, input) != ReadStatus::closed) {
  }
  ::_exit(0);  // A runtime's exit handlers may hang.
}

}  // namespace coord::devices
