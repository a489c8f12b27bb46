#include "coordinator/launch/hosts.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace coord::launch {
namespace {

constexpr std::size_t longest_host = 320;
constexpr std::size_t longest_entry = 8192;
constexpr std::size_t most_hosts = 10'000;

/// ssh hands the name to a shell where the user's configuration has a ProxyCommand, so quoting is not enough.
bool is_host(std::string_view name) {
  const auto allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-@:/%+", {&c, 1});
  };
  return name.size() <= longest_host && std::ranges::all_of(name, allowed) && !name.starts_with('-') &&
         !contains(name, "@-");
}

[[noreturn]] void refuse(std::string_view origin, std::string_view text, std::string_view complaint) {
  throw Error("{}: '{}' {}", origin, printable(valid_utf8(text.substr(0, 80))), complaint);
}

/// At the commas outside brackets.
Strings entries_of(std::string_view list) {
  Strings entries{""};
  bool in_brackets = false;
  for (const char c : list) {
    in_brackets = c == '[' || (in_brackets && c != ']');
    if (c == ',' && !in_brackets) {
      entries.emplace_back();
    } else {
      entries.back() += c;
    }
  }
  return entries;
}

/// MPI's "node01:8". The agent counts its slots itself.
std::string_view without_slots(std::string_view entry, std::string_view origin) {
  constexpr std::int64_t ssh_port = 22;
  constexpr std::int64_t most_slots = 1000;
  const auto colon = entry.find(':');
  const auto count = parse_integer(entry.substr(colon + 1));
  if (colon == std::string_view::npos || colon == 0 || !count) return entry;
  if (*count == ssh_port || *count > most_slots) {
    refuse(origin, entry, "may end in a port or in a number of slots. Write ssh://NAME:PORT, or just NAME");
  }
  return entry.substr(0, colon);
}

/// "07,09-10" gives 07, 09 and 10. Nothing if it is malformed, and no more than it takes to be too many.
Strings numbers_in(std::string_view ranges) {
  Strings numbers;
  for (const std::string& range : split(ranges, ',')) {
    const auto dash = range.find('-');
    const std::string_view from = trim(std::string_view(range).substr(0, dash));
    const auto first = parse_integer(from);
    const auto last = dash == std::string::npos ? first : parse_integer(trim(range.substr(dash + 1)));
    if (!first || !last || *last < *first) return {};
    for (std::int64_t step = 0; step <= *last - *first && numbers.size() <= most_hosts; ++step) {
      numbers.push_back(fmt::format("{:0{}}", *first + step, from.size()));
    }
  }
  return numbers;
}

/// Slurm's "rack[1-2]-node[01-04]".
Strings names_in(std::string_view entry, std::string_view origin) {
  Strings names{""};
  std::string_view rest = entry;
  for (auto open = rest.find('['); open != std::string_view::npos; open = rest.find('[')) {
    const auto close = rest.find(']', open);
    const Strings numbers =
        close == std::string_view::npos ? Strings{} : numbers_in(rest.substr(open + 1, close - open - 1));
    if (numbers.empty()) refuse(origin, entry, "has a bad range. Write it as in node[01-04,07]");
    if (names.size() * numbers.size() > most_hosts) throw Error("{}: more than {} hosts", origin, most_hosts);
    Strings longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers)
        longer.push_back(fmt::format("{}{}{}", name, rest.substr(0, open), number));
    }
    names = std::move(longer);
    rest.remove_prefix(close + 1);
  }
  for (std::string& name : names) name += rest;
  return names;
}

void add_hosts(std::string_view list, std::string_view origin, Strings& hosts) {
  constexpr auto not_a_host = "is not a host. Write NAME, USER@NAME, ssh://NAME:PORT or node[01-04]";
  for (const std::string& entry : entries_of(list)) {
    if (trim(entry).size() > longest_entry) refuse(origin, entry, not_a_host);
    for (const std::string& name : names_in(without_slots(trim(entry), origin), origin)) {
      if (name.empty() || std::ranges::find(hosts, name) != hosts.end()) continue;
      if (!is_host(name)) refuse(origin, name, not_a_host);
      if (hosts.size() == most_hosts) throw Error("{}: more than {} hosts", origin, most_hosts);
      hosts.push_back(name);
    }
  }
}

void add_host_file(const std::string& file, Strings& hosts) {
  int number = 0;
  for (const std::string& line :
       split(replace_all(replace_all(read_text(file), "\r\n", "\n"), "\r", "\n"), '\n')) {
    std::string_view text = trim(std::string_view(line).substr(0, line.find('#')));
    // MPI's host files go on with "slots=8".
    if (const auto setting = text.find('='); setting != std::string_view::npos) {
      text = text.substr(0, text.find_last_of(" \t", setting));
    }
    add_hosts(text, fmt::format("{}:{}", file, ++number), hosts);
  }
}

}  // namespace

Strings chosen_hosts(const LaunchOptions& options) {
  Strings hosts;
  for (const std::string& list : options.hosts.value) add_hosts(list, options.hosts.origin, hosts);
  if (options.host_file.is_set()) {
    add_host_file(options.host_file.value, hosts);
    if (hosts.empty()) throw Error("{} names no host. Write one on each line", options.host_file.value);
  }
  if (hosts.empty()) throw Error("--launcher ssh needs hosts. Add --hosts a,b or --host-file FILE");
  return hosts;
}

}  // namespace coord::launch
