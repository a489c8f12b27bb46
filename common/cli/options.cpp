#include "common/cli/options.hpp"

#include "common/model/device.hpp"

namespace coord::cli {

void RawValue::refuse(std::string_view takes) const {
  throw Error("{} takes {}, not '{}'", origin, takes, texts.back());
}

void read_value(const RawValue& raw, bool& flag) {
  const std::string text = to_lower(raw.texts.back());
  flag = text == "true" || text == "1" || text == "yes" || text == "on";
  if (!flag && text != "false" && text != "0" && text != "no" && text != "off") raw.refuse("true or false");
}

void read_value(const RawValue& raw, int& number, int least, int most) {
  const auto parsed = parse_integer(trim(raw.texts.back()));
  if (!parsed || *parsed < least) raw.refuse(fmt::format("a whole number from {} up", least));
  if (*parsed > most) raw.refuse(fmt::format("at most {}", most));
  number = static_cast<int>(*parsed);
}

void read_value(const RawValue& raw, Seconds& duration) {
  const auto parsed = parse_duration(raw.texts.back());
  if (!parsed) raw.refuse("a time such as 90s, 15m or 2h");
  duration = *parsed;
}

void read_value(const RawValue& raw, std::string& text) { text = raw.texts.back(); }

void read_value(const RawValue& raw, fs::path& path) { path = raw.texts.back(); }

void read_value(const RawValue& raw, Strings& texts) { texts = raw.texts; }

void read_value(const RawValue& raw, std::vector<int>& indices) {
  const auto parsed = parse_ranges(raw.texts.back());
  if (!parsed || parsed->empty()) raw.refuse("a list of indices such as 0,2-3");
  indices = *parsed;
}

void read_value(const RawValue& raw, Part& part) {
  const Strings numbers = split(raw.texts.back(), '/');
  const std::int64_t index = numbers.size() == 2 ? parse_integer(trim(numbers[0])).value_or(0) : 0;
  const std::int64_t count = numbers.size() == 2 ? parse_integer(trim(numbers[1])).value_or(0) : 0;
  if (index < 1 || index > count || count > 1'000'000) raw.refuse("I/N with I from 1 to N, such as 2/4");
  part = {static_cast<std::size_t>(index), static_cast<std::size_t>(count)};
}

Table joined(std::initializer_list<Table> tables) {
  Table all;
  for (const Table& table : tables) {
    for (const OptionGroup& group : table) {
      auto same = std::ranges::find(all, group.title, &OptionGroup::title);
      if (same == all.end()) same = all.insert(same, OptionGroup{group.title});
      same->options.insert(same->options.end(), group.options.begin(), group.options.end());
    }
  }
  return all;
}

Rows rows_in(const Table& table) {
  Rows all;
  for (const OptionGroup& group : table) all.insert(all.end(), group.options.begin(), group.options.end());
  return all;
}

Arguments only(const Rows& rows, const Arguments& arguments) {
  Arguments part;
  for (const Option& option : rows) {
    if (const RawValue raw = raw_value(option, arguments); raw.is_set()) part.options[option.name] = raw;
  }
  return part;
}

void set(const Option& option, Strings texts, Arguments& arguments) {
  arguments.options[option.name] = {std::move(texts), option.dashed()};
}

RawValue raw_value(const Option& option, const Arguments& arguments) {
  const auto found = arguments.options.find(option.name);
  return found == arguments.options.end() ? RawValue{} : found->second;
}

}  // namespace coord::cli
