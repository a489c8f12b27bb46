#include <algorithm>

#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"
#include "coordinator/store/timings/timing_formats.hpp"

namespace coord::store {
namespace {

using ParsedJson = nlohmann::json;

/// Checked before parsing, since a parsed bracket takes far more memory than its byte.
void refuse_deep_nesting(std::string_view text) {
  std::size_t depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (c == '\\') ++at;
    if (quoted) continue;
    if ((c == '}' || c == ']') && depth > 0) --depth;
    if ((c == '{' || c == '[') && ++depth > limits::nesting)
      throw Error("it nests deeper than the {} levels that a timing file may have", limits::nesting);
  }
}

ParsedJson parse_json(const std::string& text) {
  refuse_deep_nesting(text);
  try {
    return ParsedJson::parse(text);
  } catch (const ParsedJson::parse_error& error) {
    const std::size_t at = std::clamp<std::size_t>(error.byte, 1, text.size() + 1) - 1;
    const std::string_view rest = std::string_view(text).substr(at);
    const auto line = 1 + std::count(text.begin(), text.begin() + static_cast<std::ptrdiff_t>(at), '\n');
    // Python writes these, though JSON has no such numbers.
    for (const char* word : {"NaN", "Infinity"}) {
      if (rest.starts_with(word))
        throw Error("line {}: {} is not a finite time. Remove that entry", line, word);
    }
    if (rest.empty()) throw Error("the JSON breaks off at line {}. Fetch or write the file again", line);
    throw Error("line {}: not valid JSON or JUnit XML, at '{}'", line,
                valid_utf8(trim(first_line(rest.substr(0, 30)))));
  } catch (const ParsedJson::out_of_range&) {
    throw Error("a number in it is too large to be a finite time. Remove that entry");
  }
}

Seconds seconds_in(const ParsedJson& value, const std::string& name) {
  if (!value.is_number())
    throw Error("the time of '{}' must be a number of seconds, but is of type {}", name, value.type_name());
  const Seconds time(value.get<double>());
  if (time.count() < 0)
    throw Error("the time of '{}' is negative: {}. Remove that entry", name, time.count());
  if (time > longest_time)
    throw Error("the time of '{}' is too long: {} seconds. Remove that entry", name, time.count());
  return time;
}

const ParsedJson::object_t& entries_in(const ParsedJson& value, std::string_view name) {
  if (!value.is_object()) throw Error("{} must be an object, but is of type {}", name, value.type_name());
  return value.get_ref<const ParsedJson::object_t&>();
}

/// How many objects stand above the deepest time; 0 if there is none.
int depth_of(const ParsedJson& value) {
  int depth = 0;
  for (const ParsedJson& inner : value) {
    const int below = inner.is_object() ? depth_of(inner) : 0;
    if (!inner.is_object() || below > 0) depth = std::max(depth, 1 + below);
  }
  return depth;
}

GpuUse read_gpu_use(const ParsedJson& json, const std::string& file) {
  const auto number = [&](const ParsedJson& object, const char* key, std::uint64_t most) {
    const ParsedJson value = object.value(key, ParsedJson(0U));
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most)
      throw Error("\"{}\" of '{}' is not a whole number from 0 to {}", key, file, most);
    return value.get<std::uint64_t>();
  };
  const auto count = [&](const ParsedJson& object, const char* key) {
    return static_cast<int>(number(object, key, 1'000'000));
  };
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 50U;
  GpuUse use{.source = json.value("source", ""),
             .selection = json.value("selection", ""),
             .work = seconds_in(json.value("seconds", ParsedJson(0)), file),
             .tests = number(json, "tests", 1'000'000'000),
             .workers = count(json, "workers"),
             .contention = count(json, "contention"),
             .skips = json.value("skips", std::map<std::uint64_t, std::uint64_t>{})};
  if (const auto load = json.find("load"); load != json.end()) {
    use.load = {number(*load, "device_bytes", most_bytes), count(*load, "busy_percent"),
                count(*load, "core_percent"), number(*load, "host_bytes", most_bytes)};
  }
  return use;
}

void read_exported_job(const ParsedJson& job, TimingsBuilder& builder) {
  FileTiming& file = builder.file({.file = job.at("file").get<std::string>(),
                                   .variant = job.value("variant", ""),
                                   .part = job.value("part", 0),
                                   .arch = job.value("arch", "")});
  file.seconds = seconds_in(job.at("seconds"), file.key.file);
  file.startup = seconds_in(job.value("startup", ParsedJson(0)), file.key.file);
  if (const auto peak = job.find("peak_device_bytes"); peak != job.end() && peak->is_number_unsigned())
    file.peak_device_bytes = peak->get<std::uint64_t>();
  if (job.contains("gpu_use")) file.gpu_use = read_gpu_use(job["gpu_use"], file.key.file);
  file.order_matters = job.value("order_matters", false);
  file.tests.clear();
  if (!job.contains("tests")) return;
  for (const auto& [id, time] : entries_in(job["tests"], "\"tests\""))
    file.tests.push_back({id, seconds_in(time, id)});
}

Timings read_export(const ParsedJson& root) try {
  if (const auto format = root["coord_history"].get<double>(); format > export_format)
    throw Error("it has format {}, and this coord reads up to {}. Use a newer coord", format, export_format);
  TimingsBuilder builder;
  for (const ParsedJson& job : root.at("jobs").get_ref<const ParsedJson::array_t&>())
    read_exported_job(job, builder);
  Timings timings{.files = std::move(builder).finish(),
                  .node_speeds = root.value("node_speeds", std::map<std::string, double>{})};
  for (const auto& [name, speed] : timings.node_speeds) {
    if (speed < 0.01 || speed > 100) throw Error("the speed of '{}' is not between 0.01 and 100", name);
  }
  return timings;
} catch (const ParsedJson::exception& error) {
  const std::string_view cause = error.what();
  throw Error("it is not as `coord history export` writes it: {}", cause.substr(cause.find("] ") + 2));
}

/// A table's keys are files or test ids. A file has a time, or one per class.
Timings read_table(const ParsedJson& table) {
  TimingsBuilder builder;
  bool lacks_files = false;
  for (const auto& [name, value] : entries_in(table, "a table of times")) {
    const bool is_unittest_name = contains(name, " (__main__.");
    if (is_unittest_name && value.is_array())
      throw Error("it lists disabled tests and holds no times. Name it as `from` in a [[skip]]");
    if (value.is_object()) {
      FileTiming& file = builder.file({.file = name});
      for (const auto& [part, time] : entries_in(value, name))
        file.seconds += seconds_in(time, name + "::" + part);
    } else if (const auto end_of_file = name.find("::"); end_of_file != std::string::npos) {
      builder.add_test({.file = name.substr(0, end_of_file)}, name, seconds_in(value, name));
    } else {
      builder.file({.file = name}).seconds += seconds_in(value, name);
      lacks_files = lacks_files || is_unittest_name;
    }
  }
  Timings timings{.files = std::move(builder).finish()};
  if (lacks_files)
    timings.warnings.emplace_back("it names tests without their files, so no file gets a time from it");
  return timings;
}

/// By "ENV/CONFIG", or by "CONFIG" in a file of one environment.
using Tables = std::map<std::string, const ParsedJson*>;

Tables tables_in(const ParsedJson& root, int depth) {
  Tables tables;
  for (const auto& [outer, value] : entries_in(root, "the file")) {
    const ParsedJson::object_t& inner = entries_in(value, fmt::format("'{}', like its neighbours,", outer));
    if (depth == 2) {
      tables[outer] = &value;
    } else {
      for (const auto& [config, table] : inner) tables[fmt::format("{}/{}", outer, config)] = &table;
    }
  }
  return tables;
}

/// The tables to look for, best first. An environment's name may hold slashes; a configuration's does not.
Strings tables_to_try(const std::string& wanted, int depth) {
  const std::string config = wanted.substr(wanted.rfind('/') + 1);
  if (depth == 2) return {config};
  return {wanted, wanted + "/default", "default/" + config, "default/default"};
}

Timings read_chosen_table(const Tables& tables, int depth, const std::optional<std::string>& wanted) {
  if (!wanted && tables.size() == 1) return read_table(*tables.begin()->second);
  Strings names;
  for (const auto& [name, table] : tables) names.push_back(name);

  for (const std::string& name : tables_to_try(wanted.value_or("default"), depth)) {
    if (!tables.contains(name)) continue;
    Timings timings = read_table(*tables.at(name));
    if (!wanted) {
      timings.warnings.push_back(
          fmt::format("using '{}' of its {} tables. Choose with --history-table", name, tables.size()));
    } else if (depth > 2 && name != *wanted && name != *wanted + "/default") {
      timings.warnings.push_back(fmt::format("there is no table '{}', so '{}' is used. The nearest is '{}'",
                                             *wanted, name, nearest_word(*wanted, names)));
    }
    return timings;
  }
  if (wanted) {
    throw Error("there is no table '{}' and none to fall back on. Did you mean --history-table {}?", *wanted,
                shell_quote(nearest_word(*wanted, names)));
  }
  throw Error("it is ambiguous: it has {} tables and no default. Choose one, as in --history-table {}",
              tables.size(), shell_quote(names.front()));
}

}  // namespace

Timings timings_from_json(const std::string& text, const std::optional<std::string>& table) {
  const ParsedJson root = parse_json(text);
  if (entries_in(root, "a file of timings").contains("coord_history")) return read_export(root);
  const int depth = depth_of(root);
  if (depth == 0) return {.warnings = {"it holds no times"}};
  if (depth == 1) return read_table(root);
  return read_chosen_table(tables_in(root, depth), depth, table);
}

}  // namespace coord::store
