#include "coordinator/report/json/run_json.hpp"

namespace coord::report {
namespace {

std::string_view name_of_stop(event::Stop stop) {
  constexpr std::array<std::string_view, 6> names{"finished",      "failure-limit", "incomplete",
                                                  "misconfigured", "interrupted",   "terminated"};
  static_assert(names.size() == static_cast<std::size_t>(last_of(event::Stop{})) + 1);
  return names.at(static_cast<std::size_t>(stop));
}

Json device_json(const Device& device) {
  return {{"index", device.index},
          {"vendor", name_of(device.vendor)},
          {"arch", device.arch},
          {"model", device.model},
          {"pci", device.pci},
          {"numa", device.numa},
          {"memory_bytes", device.memory_bytes}};
}

}  // namespace

Json run_json(const RunRecord& run) {
  Json json{{"id", run.started.id},
            {"version", run.started.version},
            {"started", format_utc(run.started.unix_time) + "Z"},
            {"duration", run.ended->at},
            {"cwd", run.started.cwd},
            {"exit_code", static_cast<int>(run.exit_code())},
            {"stop", name_of_stop(run.ended->stop)}};
  set_unless_empty(json, "commit", run.started.commit);
  set_unless_empty(json, "reason", run.ended->reason);
  if (const auto& shard = run.plan.shard)
    json["shard"] = {{"index", shard->index}, {"count", shard->count}, {"plan", shard->digest}};
  Json& counts = json["counts"];
  counts["tests"] = run.counts.cases;
  for (std::size_t outcome = 0; outcome < run.counts.by_outcome.size(); ++outcome)
    counts[std::string(name_of(static_cast<Outcome>(outcome)))] = run.counts.by_outcome.at(outcome);
  counts["flaky"] = run.counts.flaky;
  counts["quarantined"] = run.counts.quarantined;
  return json;
}

Json node_json(const NodeRecord& node) {
  const Offer& offer = node.joined.offer;
  const Facts& facts = node.joined.facts;
  return {{"name", offer.name},
          {"joined", node.joined.at},
          {"left", node.left_at},
          {"devices", json_array(offer.devices, device_json)},
          {"slots_per_gpu", offer.slots_per_gpu},
          {"cpu_slots", offer.cpu_slots},
          {"host", facts.host},
          {"os", facts.os},
          {"release", facts.release},
          {"driver", facts.driver},
          {"confinement", facts.confinement},
          {"python", facts.python},
          {"packages", facts.packages},
          {"checks", facts.checks}};
}

Json fault_json(const event::Fault& fault) {
  Json json{{"at", fault.at}, {"node", fault.node}};
  if (fault.device) json["device"] = device_json(*fault.device);
  json["text"] = fault.text;
  set_unless_empty(json, "output", fault.output);
  return json;
}

void set_unless_empty(Json& object, const char* key, std::string_view text) {
  if (!text.empty()) object[key] = text;
}

}  // namespace coord::report
