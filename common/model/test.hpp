#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/fields.hpp"
#include "common/base/time.hpp"

namespace coord {

struct TestCase {
  std::string id;         ///< Opaque: the path from the root plus pytest's `::` suffix. Unique in its job.
  std::string classname;  ///< As pytest's own JUnit has them, without the variant.
  std::string name;
  int line = 0;  ///< From 1; 0 if unknown.
  /// The numbers of those of `Selection::quarantines` that match it. Only Python's workers say.
  std::optional<std::vector<std::uint32_t>> quarantines;
  /// A digest, if its id names a parameter by its place, which may hold another value in another process.
  /// Lists of tests for a worker have it after the id and a NUL.
  std::string values;
  COORD_FIELDS(id, classname, name, line, quarantines, values)
};

/// The case that stands for a whole file, named as pytest names a collection error. Its id is the path.
TestCase file_case(std::string_view file);

enum class Outcome { passed, skipped, xfailed, xpassed, failed, error };
constexpr Outcome last_of(Outcome) { return Outcome::error; }
std::string_view name_of(Outcome outcome);
constexpr bool is_red(Outcome outcome) { return outcome == Outcome::failed || outcome == Outcome::error; }
constexpr bool is_pass(Outcome outcome) { return outcome == Outcome::passed || outcome == Outcome::xpassed; }

/// The `type` of an error that coord finds, as opposed to one that a test raises.
namespace error_type {
inline constexpr const char* crash = "crash";
inline constexpr const char* timeout = "timeout";
inline constexpr const char* collection = "collection";
inline constexpr const char* exit = "exit";
inline constexpr const char* not_run = "not-run";
}  // namespace error_type

struct Property {
  std::string name;
  std::string value;
  COORD_FIELDS(name, value)
};

/// What a retry of a failure must run to be a try of the same thing.
enum class Rerun {
  alone,
  behind_earlier,  ///< It failed while fixtures were torn down that earlier tests may have set up.
  never,           ///< Its session is judged as a whole.
  whole_command,   ///< It is in the report of a command whose exit status may have a further cause.
};
constexpr Rerun last_of(Rerun) { return Rerun::whole_command; }

/// How one try of one test ended, teardown included.
struct Result {
  Outcome outcome = Outcome::passed;
  Seconds duration{};
  std::string type;     ///< An exception's class, an `error_type`, or "pytest.skip" and the like.
  std::string message;  ///< The cause, or a skip's reason.
  std::string text;     ///< The traceback or stack dump.
  std::string out;
  std::string err;
  std::vector<Property> properties;
  Rerun rerun = Rerun::alone;
  COORD_FIELDS(outcome, duration, type, message, text, out, err, properties, rerun)
};

inline bool never_ran(const Result& result) {
  return is_red(result.outcome) && result.type == error_type::not_run;
}

inline Result error_result(std::string type, std::string message) {
  return {.outcome = Outcome::error, .type = std::move(type), .message = std::move(message)};
}

inline Result skipped_result(std::string reason) {
  return {.outcome = Outcome::skipped, .type = "coord.skip", .message = std::move(reason)};
}

}  // namespace coord
