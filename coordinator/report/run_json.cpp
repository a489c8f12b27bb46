#include "coordinator/report/run_json.hpp"

namespace coord::report {
namespace {

std::string_view name_of_stop(event::Stop stop) {
  constexpr std::array<std::string_view, 6> names{"finished",      "failure-limit", "incomplete",
                                                  "misconfigured", "interrupted",   "terminated"};
  static_assert(names.size() == static_cast<std::size_t>(last_of(event::Stop{})) + 1);
  return names.at(static_cast<std::size_t>(stop));
}

void write_device(JsonWriter& json, const Device& device) {
  json.object([&] {
    json.field("index", device.index);
    json.field("vendor", name_of(device.vendor));
    json.field("arch", device.arch);
    json.field("model", device.model);
    json.field("pci", device.pci);
    json.field("numa", device.numa);
    json.field("memory_bytes", device.memory_bytes);
  });
}

}  // namespace

void write_run_fields(JsonWriter& json, const RunRecord& run) {
  json.field("id", run.started.id);
  json.field("version", run.started.version);
  json.field("started", format_utc(run.started.unix_time) + "Z");
  json.field("duration", run.ended->at);
  json.field("cwd", run.started.cwd);
  json.field("exit_code", static_cast<int>(run.exit_code()));
  json.field("stop", name_of_stop(run.ended->stop));
  json.field_unless_empty("reason", run.ended->reason);
  if (const auto& shard = run.plan.shard) {
    json.key("shard").object([&] {
      json.field("index", shard->index);
      json.field("count", shard->count);
      json.field("plan", shard->digest);
    });
  }
  json.key("counts").object([&] {
    json.field("tests", run.counts.cases);
    for (std::size_t outcome = 0; outcome < run.counts.by_outcome.size(); ++outcome) {
      json.field(name_of(static_cast<Outcome>(outcome)), run.counts.by_outcome.at(outcome));
    }
    json.field("flaky", run.counts.flaky);
  });
}

void write_node_fields(JsonWriter& json, const NodeRecord& node) {
  const Offer& offer = node.joined.offer;
  const Facts& facts = node.joined.facts;
  json.field("name", offer.name);
  json.field("joined", node.joined.at);
  json.field("left", node.left_at);
  json.key("devices").array([&] {
    for (const Device& device : offer.devices) write_device(json, device);
  });
  json.field("slots_per_gpu", offer.slots_per_gpu);
  json.field("cpu_slots", offer.cpu_slots);
  json.field("host", facts.host);
  json.field("os", facts.os);
  json.field("release", facts.release);
  json.field("driver", facts.driver);
  json.field("confinement", facts.confinement);
  json.field("python", facts.python);
  json.field("packages", facts.packages);
  json.field("checks", facts.checks);
}

void write_fault_fields(JsonWriter& json, const event::Fault& fault) {
  json.field("at", fault.at);
  json.field("node", fault.node);
  if (fault.device) write_device(json.key("device"), *fault.device);
  json.field("text", fault.text);
  json.field_unless_empty("output", fault.output);
}

}  // namespace coord::report
