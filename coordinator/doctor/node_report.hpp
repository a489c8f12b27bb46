#pragma once

#include <string>
#include <vector>

#include "common/model/device.hpp"
#include "common/model/diagnosis.hpp"

namespace coord::doctor {

/// What was found out about one node. It holds no variable's value.
struct NodeReport {
  std::string name;
  std::vector<Device> devices;
  Diagnoses diagnoses;
  bool is_complete = false;  ///< Otherwise its agent was lost, or never came.

  Grade worst() const;
};

/// A table for each node, and a verdict. `missing` nodes have not come at all.
std::string report_text(const std::vector<NodeReport>& nodes, int missing);
std::string report_json(const std::vector<NodeReport>& nodes, int missing);

}  // namespace coord::doctor
