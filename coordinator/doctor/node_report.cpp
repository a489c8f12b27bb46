#include "coordinator/doctor/node_report.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace coord::doctor {
namespace {

constexpr int json_format = 1;

std::string_view word_for(Grade grade) {
  constexpr std::array<std::string_view, 4> words{"ok", "not checked", "warning", "problem"};
  return words.at(static_cast<std::size_t>(grade));
}

std::string verdict_of(const NodeReport& node) {
  std::map<Grade, std::size_t> counts;
  for (const Diagnosis& diagnosis : node.diagnoses) ++counts[diagnosis.grade];
  if (counts[Grade::problem] > 0) return "not ready, with " + counted(counts[Grade::problem], "problem");
  Strings doubts;
  if (counts[Grade::warning] > 0) doubts.push_back(counted(counts[Grade::warning], "warning"));
  if (counts[Grade::unchecked] > 0)
    doubts.push_back(counted(counts[Grade::unchecked], "thing") + " not checked");
  return doubts.empty() ? "ready" : "ready, with " + join(doubts, " and ");
}

std::string table_of(const NodeReport& node) {
  std::string text = fmt::format("{}: {}\n", node.name, verdict_of(node));
  const auto add_row = [&](std::string_view subject, std::string_view grade, std::string_view details) {
    for (const std::string& line : split_lines(details))
      text +=
          fmt::format("  {:<9}  {:<11}  {}\n", std::exchange(subject, ""), std::exchange(grade, ""), line);
  };
  for (auto row = node.diagnoses.begin(); row != node.diagnoses.end(); ++row) {
    add_row(row->subject, word_for(row->grade), row->text);
    const auto next = std::next(row);
    if (next == node.diagnoses.end() || next->advice != row->advice) add_row("", "", row->advice);
  }
  return text;
}

Json json_of(const NodeReport& node) {
  const auto or_null = [](const auto& number) { return number ? Json(*number) : Json(); };
  Json json{{"name", node.name},
            {"ready", node.worst() != Grade::problem},
            {"verdict", verdict_of(node)},
            {"devices", Json::array()},
            {"checks", Json::array()}};
  for (const Device& device : node.devices) {
    json["devices"].push_back({{"index", device.index},
                               {"vendor", name_of(device.vendor)},
                               {"arch", device.arch},
                               {"model", device.model},
                               {"pci", device.pci},
                               {"numa", or_null(device.numa)},
                               {"memory_bytes", or_null(device.memory_bytes)}});
  }
  for (const Diagnosis& row : node.diagnoses) {
    json["checks"].push_back({{"subject", row.subject},
                              {"result", word_for(row.grade)},
                              {"text", row.text},
                              {"advice", row.advice}});
  }
  return json;
}

std::size_t count_ready(const std::vector<NodeReport>& nodes) {
  return std::ranges::count_if(nodes, [](const NodeReport& node) { return node.worst() != Grade::problem; });
}

}  // namespace

Grade NodeReport::worst() const {
  return diagnoses.empty() ? Grade::ok : std::ranges::max(diagnoses, {}, &Diagnosis::grade).grade;
}

std::string report_text(const std::vector<NodeReport>& nodes, int missing) {
  std::string text;
  for (const NodeReport& node : nodes) text += table_of(node) + "\n";
  text += fmt::format("Ready: {} of {}.", count_ready(nodes), counted(nodes.size() + missing, "node"));
  if (missing > 0)
    text += fmt::format(" {} did not come. Those that serve a run do not.", counted(missing, "agent"));
  return printable(text + "\n");
}

std::string report_json(const std::vector<NodeReport>& nodes, int missing) {
  Json json{{"format", json_format},
            {"version", COORD_VERSION},
            {"ready", missing == 0 && count_ready(nodes) == nodes.size()},
            {"missing_nodes", missing},
            {"nodes", Json::array()}};
  for (const NodeReport& node : nodes) json["nodes"].push_back(json_of(node));
  return pretty_json(json);
}

}  // namespace coord::doctor
