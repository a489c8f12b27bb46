#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/time.hpp"
#include "common/cli/arguments.hpp"

/// Options live in plain structs. Each has a `table()` with a row for each member, from which come parsing,
/// `--help`, the man pages, completion, the variables and the keys of `[run]`.
namespace coord::cli {

/// For a member whose reader must know whether it was set, or say where.
template <class T>
struct Given : RawValue {
  T value{};
};

/// "I/N": one of N equal parts.
struct Part {
  std::size_t index = 1;
  std::size_t count = 1;

  /// The part has the items from `first` up to `last`, which it has not. Early parts get any odd ones.
  std::size_t first(std::size_t items) const { return (items * (index - 1) + count - 1) / count; }
  std::size_t last(std::size_t items) const { return (items * index + count - 1) / count; }
};

template <class Enum>
using Choices = std::vector<std::pair<std::string, Enum>>;

/// One for each type that a member may have. They throw an `Error` that names the origin.
void read_value(const RawValue& raw, bool& flag);
void read_value(const RawValue& raw, int& number, int least = 0, int most = 1'000'000'000);
void read_value(const RawValue& raw, Seconds& duration);
void read_value(const RawValue& raw, std::string& text);
void read_value(const RawValue& raw, fs::path& path);
void read_value(const RawValue& raw, Strings& texts);
void read_value(const RawValue& raw, std::vector<int>& indices);
void read_value(const RawValue& raw, Part& part);

template <class Enum>
void read_value(const RawValue& raw, Enum& chosen, const Choices<Enum>& choices) {
  Strings names;
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto found = std::ranges::find(names, to_lower(raw.texts.back()));
  if (found == names.end()) raw.refuse("one of " + join(names, ", "));
  chosen = choices[found - names.begin()].second;
}

template <class T, class... Limits>
void read_value(const RawValue& raw, std::optional<T>& optional, const Limits&... limits) {
  read_value(raw, optional.emplace(), limits...);
}

template <class T, class... Limits>
void read_value(const RawValue& raw, Given<T>& given, const Limits&... limits) {
  static_cast<RawValue&>(given) = raw;
  read_value(raw, given.value, limits...);
}

enum class Arity {
  once,
  repeated,        ///< One value each time.
  optional_value,  ///< `--name` gives an empty value, `--name=VALUE` that one. May be repeated.
};

/// The member that receives an option: `&wait`, `Member(&nodes, least)`, `Member(&slots, least, most)` or
/// `Member(&confine, choices)`.
struct Member {
  template <class T, class... Limits>
  Member(T* member, const Limits&... limits)
      : address(member),
        is_list(std::is_same_v<T, Strings> || std::is_same_v<T, Given<Strings>>),
        read([=](const RawValue& raw) { read_value(raw, *member, limits...); }) {}

  const void* address;
  bool is_list;
  std::function<void(const RawValue&)> read;
};

struct Option {
  std::string name;   ///< Without dashes. A single letter makes it a short option only.
  std::string value;  ///< "FILE", "TIME", "a|b". Empty for a flag.
  std::string help;
  Member member;
  char letter = 0;
  Arity arity = member.is_list ? Arity::repeated : Arity::once;

  std::string dashed() const { return (name.size() == 1 ? "-" : "--") + name; }
  /// "COORD_MIN_NODES" for "min-nodes".
  std::string variable() const { return "COORD_" + to_upper(replace_all(name, "-", "_")); }
  bool takes_path() const { return value == "FILE" || value == "DIR"; }
};

using Rows = std::vector<Option>;

struct OptionGroup {
  std::string title;
  Rows options;
};

using Table = std::vector<OptionGroup>;

/// Groups of the same title become one.
Table joined(std::initializer_list<Table> tables);
Rows rows_in(const Table& table);

/// These options' part of `arguments`.
Arguments only(const Rows& rows, const Arguments& arguments);
/// As if the command line had given it.
void set(const Option& option, Strings texts, Arguments& arguments);
/// What was written for the option, if anything.
RawValue raw_value(const Option& option, const Arguments& arguments);

/// Throws an `Error` that names the origin of a bad value.
template <class Options>
Options parse(const Arguments& arguments) {
  Options options;
  for (const Option& option : rows_in(options.table())) {
    if (const RawValue raw = raw_value(option, arguments); raw.is_set()) option.member.read(raw);
  }
  return options;
}

/// What the rows point to in a table that only describes.
template <class Options>
Options& default_instance() {
  static Options options;
  return options;
}

template <class Options>
Table table_of() {
  return default_instance<Options>().table();
}

/// `row(&OfferOptions::slots)`.
template <class Options, class T>
Option row(T Options::*member) {
  const Rows rows = rows_in(table_of<Options>());
  const auto found = std::ranges::find_if(rows, [&](const Option& option) {
    return option.member.address == &(default_instance<Options>().*member);
  });
  ensure(found != rows.end(), "an option's member has a row");
  return *found;
}

template <class... Members>
Rows rows(Members... members) {
  return {row(members)...};
}

}  // namespace coord::cli
