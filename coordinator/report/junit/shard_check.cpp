#include "coordinator/report/junit/shard_check.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "coordinator/report/junit/junit_writer.hpp"

namespace coord::report {
namespace {

std::string property_of(const junit::Suite& suite, std::string_view name) {
  const auto found = std::ranges::find(suite.properties, name, &Property::name);
  return found == suite.properties.end() ? "" : found->value;
}

/// "2, 5-7": the numbers up to `count` that are not among `present`.
std::string missing_numbers(const std::map<std::int64_t, Strings>& present, std::int64_t count) {
  Strings gaps;
  std::int64_t last_seen = 0;
  const auto add_gap_up_to = [&](std::int64_t last) {
    if (last - last_seen == 1) gaps.push_back(std::to_string(last));
    if (last - last_seen > 1) gaps.push_back(fmt::format("{}-{}", last_seen + 1, last));
  };
  for (const auto& [index, files] : present) {
    add_gap_up_to(index - 1);
    last_seen = index;
  }
  add_gap_up_to(count);
  return join(gaps, ", ");
}

}  // namespace

void ShardCheck::add(const junit::Report& report, const std::string& file) {
  // A merged report holds several shards, and each shard many suites.
  std::set<std::pair<std::string, std::string>> shards;
  for (const junit::Suite& suite : report.suites) {
    shards.emplace(property_of(suite, shard_property), property_of(suite, plan_property));
  }
  for (const auto& [shard, plan] : shards) {
    if (shard.empty()) continue;
    const Strings parts = split(shard, '/');
    const std::int64_t index = parse_integer(parts.front()).value_or(0);
    const std::int64_t count = parse_integer(parts.back()).value_or(0);
    if (parts.size() == 2 && index >= 1 && index <= count) {
      files_[{plan, count}][index].push_back(file);
    } else {
      unreadable_.push_back(fmt::format("{}: its {} is '{}', not I/N", file, shard_property, shard));
    }
  }
}

Strings ShardCheck::problems() const {
  Strings problems = unreadable_;
  if (files_.size() > 1) {
    Strings examples;
    for (const auto& [division, shards] : files_) examples.push_back(shards.begin()->second.front());
    problems.push_back(fmt::format(
        "{} are shards of different plans, so tests may be missing or doubled. Give every shard the same "
        "selection, --history and count",
        join(examples, " and ")));
    return problems;
  }
  for (const auto& [division, shards] : files_) {
    const std::int64_t count = division.second;
    for (const auto& [index, files] : shards) {
      if (files.size() == 1) continue;
      problems.push_back(fmt::format("shard {}/{} is doubled: it is in {}. Give it once", index, count,
                                     join(files, " and ")));
    }
    if (const std::string missing = missing_numbers(shards, count); !missing.empty()) {
      const bool several = count - std::ssize(shards) > 1;
      problems.push_back(fmt::format("{} {} of {} {} missing. Add the rest, or pass --any-shards",
                                     several ? "shards" : "shard", missing, count, several ? "are" : "is"));
    }
  }
  return problems;
}

}  // namespace coord::report
