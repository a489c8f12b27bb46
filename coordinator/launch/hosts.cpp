#include "coordinator/launch/hosts.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace coord::launch {
namespace {

constexpr std::size_t longest_host = 320;
constexpr std::size_t most_hosts = 10'000;

/// ssh hands the name to a shell where the user's configuration has a ProxyCommand, so quoting is not enough.
bool is_host(std::string_view name) {
  const auto allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-@:/%+", {&c, 1});
  };
  return name.size() <= longest_host && std::ranges::all_of(name, allowed) && !name.starts_with('-') &&
         !contains(name, "@-");
}

void add_hosts(std::string_view list, std::string_view origin, Strings& hosts) {
  for (const std::string& piece : split(list, ',')) {
    const std::string name(trim(piece));
    if (name.empty() || std::ranges::find(hosts, name) != hosts.end()) continue;
    if (!is_host(name)) {
      throw Error("{}: '{}' is not a host. Write NAME, USER@NAME or ssh://NAME:PORT", origin,
                  printable(valid_utf8(name.substr(0, 80))));
    }
    if (hosts.size() == most_hosts) throw Error("{}: more than {} hosts", origin, most_hosts);
    hosts.push_back(name);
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

Strings chosen_hosts(const cli::Arguments& arguments) {
  Strings hosts;
  for (const std::string& list : arguments.list("hosts")) {
    add_hosts(list, arguments.options.at("hosts").origin, hosts);
  }
  if (const auto file = arguments.text("host-file")) {
    add_host_file(*file, hosts);
    if (hosts.empty()) throw Error("{} names no host. Write one on each line", *file);
  }
  if (hosts.empty()) throw Error("--launcher ssh needs hosts. Add --hosts a,b or --host-file FILE");
  return hosts;
}

}  // namespace coord::launch
