#include <algorithm>
#include <cctype>

#include "common/base/error.hpp"
#include "coordinator/store/timings/timing_formats.hpp"

namespace coord::store {
namespace {

/// Where a case came from, as far as pytest's way of naming tells.
struct Origin {
  std::string file;
  Strings classes;
};

std::string dotted(std::string_view file) {
  if (file.ends_with(".py")) file.remove_suffix(3);
  return replace_all(file, "/", ".");
}

/// `file` if the class name is that file's module followed by classes.
std::optional<Origin> origin_in(const std::string& file, const std::string& classname) {
  if (file.empty()) return std::nullopt;
  const std::string module = dotted(file);
  if (classname == module) return Origin{.file = file};
  if (!classname.starts_with(module + ".")) return std::nullopt;
  return Origin{.file = file, .classes = split(classname.substr(module.size() + 1), '.')};
}

/// Without a file's name, the trailing words that start with a capital are taken for classes.
Origin origin_by_convention(const std::string& classname) {
  Strings words = split(classname, '.');
  auto first_class = words.end();
  while (first_class != words.begin() && std::isupper(static_cast<unsigned char>(first_class[-1][0])) != 0)
    --first_class;
  if (first_class == words.begin()) return {.file = classname};
  return {.file = join({words.begin(), first_class}, "/") + ".py", .classes = {first_class, words.end()}};
}

Origin origin_of(const junit::Case& test, const std::string& suite_file) {
  const std::string& classname = test.test.classname;
  // pytest's `file` is where a test is defined, which for an inherited one is not where it runs.
  for (const std::string* file : {&suite_file, &test.file}) {
    if (auto origin = origin_in(*file, classname)) return std::move(*origin);
  }
  if (classname.empty()) return {.file = test.file.empty() ? suite_file : test.file};
  if (!test.file.empty() && !contains(classname, ".")) return {.file = test.file, .classes = {classname}};
  return origin_by_convention(classname);
}

/// coord names a suite "file@variant" and each of its cases "name@variant".
std::string variant_of(const junit::Suite& suite) {
  const auto at = suite.name.rfind('@');
  if (at == std::string::npos) return "";
  const std::string suffix = suite.name.substr(at);
  const bool on_all = std::ranges::all_of(
      suite.cases, [&](const junit::Case& test) { return test.test.name.ends_with(suffix); });
  return on_all ? suffix.substr(1) : "";
}

bool has_telling_time(const Result& result) {
  return result.type != error_type::timeout && result.type != error_type::crash &&
         result.type != error_type::not_run && result.type != error_type::collection &&
         result.type != error_type::exit;
}

}  // namespace

Timings timings_from_junit(const junit::Report& report) {
  TimingsBuilder builder;
  for (const junit::Suite& suite : report.suites) {
    const std::string variant = variant_of(suite);
    const auto without_variant = [&](const std::string& name) {
      return variant.empty() ? name : name.substr(0, name.size() - variant.size() - 1);
    };
    const std::string suite_file = without_variant(suite.name);
    for (const junit::Case& test : suite.cases) {
      if (!has_telling_time(test.result)) continue;
      if (test.result.duration > longest_time) throw Error("the time of '{}' is too long", test.test.id);
      Origin origin = origin_of(test, suite_file);
      origin.classes.push_back(without_variant(test.test.name));
      const char* separator = origin.file.ends_with(".py") ? "::" : ".";  // pytest's, or GoogleTest's.
      builder.add_test({.file = origin.file, .variant = variant},
                       origin.file + "::" + join(origin.classes, separator), test.result.duration);
    }
  }
  return {.files = std::move(builder).finish()};
}

}  // namespace coord::store
