#pragma once

#include "common/base/json.hpp"
#include "coordinator/record/run_record.hpp"

/// The objects that results.jsonl and the page share. docs/reports.md lists their fields.
namespace coord::report {

Json run_json(const RunRecord& run);
/// All but its environment.
Json node_json(const NodeRecord& node);
Json fault_json(const event::Fault& fault);

void set_unless_empty(Json& object, const char* key, std::string_view text);

}  // namespace coord::report
