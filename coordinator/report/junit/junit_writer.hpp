#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/base/files.hpp"
#include "common/model/test.hpp"

namespace coord::report {

/// The suite properties by which `coord merge` knows a shard.
inline constexpr const char* shard_property = "coord.shard";  ///< "I/N"
inline constexpr const char* plan_property = "coord.plan";    ///< The digest of the division.
/// Marks a suite whose cases only say why it has no test.
inline constexpr const char* empty_property = "coord.empty";
inline constexpr const char* caveat_property = "coord.caveat";
/// The `type` of the skip that stands for a quarantined failure.
inline constexpr const char* quarantine_type = "coord.quarantine";

/// Whether cases get `file` and `line`, which the schema forbids.
enum class Locations { omit, include };

struct Tally {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  std::size_t skipped = 0;
  Seconds time{};

  void add(const Result& result);
  void add(const Tally& other);
};

struct SuiteHead {
  std::string name;
  std::string file;
  std::string hostname;
  std::string timestamp;
  std::vector<Property> properties;
  Tally tally;
};

struct CaseView {
  std::string_view classname;
  std::string name;
  std::string_view file;
  int line = 0;
  const Result& result;
  std::vector<const Result*> earlier;  ///< Red tries.
  std::string note;                    ///< Follows its standard output.
};

void begin_junit(AtomicFile& file, const Tally& total);
void end_junit(AtomicFile& file);

/// Streams suites that are valid under junit-10.xsd, whatever bytes their texts hold.
class JunitWriter {
 public:
  JunitWriter(AtomicFile& file, Locations locations) : file_(file), locations_(locations) {}

  void begin_suite(const SuiteHead& head);
  /// A name that its class already has is numbered, since CI systems drop one of two equal cases.
  void write_case(CaseView entry);
  void end_suite(std::string_view out, std::string_view err);

 private:
  void make_unique(CaseView& entry);
  void write_verdict(const Result& result);
  void write_earlier_try(const Result& earlier, const Result& last);
  void write_attribute(std::string_view name, std::string_view value);
  void write_text_element(std::string_view name, std::string_view text);

  AtomicFile& file_;
  Locations locations_;
  std::unordered_map<std::size_t, std::size_t> uses_;  ///< By the hash of class and name, to save memory.
};

}  // namespace coord::report
