#pragma once

#include "coordinator/record/run_record.hpp"
#include "coordinator/report/json_writer.hpp"

/// The fields of the objects that results.jsonl and the page share. docs/reports.md lists them.
namespace coord::report {

void write_run_fields(JsonWriter& json, const RunRecord& run);
/// All but its environment.
void write_node_fields(JsonWriter& json, const NodeRecord& node);
void write_fault_fields(JsonWriter& json, const event::Fault& fault);

}  // namespace coord::report
