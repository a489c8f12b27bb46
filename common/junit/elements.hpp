#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/junit/reader.hpp"

namespace pugi {
class xml_node;
}

/// The reader's parts: single elements, in all their dialects.
namespace coord::junit {

/// Whether the element has this name, whatever its namespace prefix.
bool is(pugi::xml_node element, std::string_view name);

/// Empty if it is missing.
std::string attribute(pugi::xml_node element, const char* name);
/// The text of all children of this name.
std::string child_text(pugi::xml_node element, std::string_view name);
/// 0 if it is missing or no count.
std::int64_t read_count(pugi::xml_node element, const char* name);

std::vector<Property> read_properties(pugi::xml_node element);

/// Reads `<failure>`, `<skipped>`, `<flakyError>` and their like.
Result read_verdict(pugi::xml_node element, Outcome outcome);

/// Reads a `<testcase>`, but gives it no id.
Case read_case(pugi::xml_node element);

/// Adds a further verdict on the same test. The first red one decides, and the text of both is kept.
void absorb(Result& result, Result further);

}  // namespace coord::junit
