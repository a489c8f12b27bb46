#include "coordinator/terminal/differences.hpp"

#include <map>

#include <fmt/core.h>

namespace coord::terminal {
namespace {

using FactTable = std::map<std::string, std::string>;

/// Most variables differ between any two machines. These choose which code runs.
FactTable search_paths(const Facts& facts) {
  FactTable table;
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH"}) {
    if (facts.env.contains(name)) table[name] = facts.env.at(name);
  }
  return table;
}

FactTable check_results(const Facts& facts) {
  FactTable table;
  for (const auto& [name, passed] : facts.checks) table["check " + name] = passed ? "passed" : "failed";
  return table;
}

void compare(FactTable node, FactTable usual, Strings& found) {
  for (const auto& [name, value] : usual) node.try_emplace(name);
  for (const auto& [name, value] : node) {
    const std::string& other = usual[name];
    if (value == other) continue;
    found.push_back(fmt::format("{} {}, not {}", name, value.empty() ? "missing" : value,
                                other.empty() ? "missing" : other));
  }
}

}  // namespace

std::string differences(const Facts& node, const Facts& usual) {
  constexpr std::size_t most = 6;
  Strings found;
  compare({{"Python", node.python}}, {{"Python", usual.python}}, found);
  // A node without a GPU has no driver, and is meant to.
  if (!node.driver.empty() && !usual.driver.empty())
    compare({{"driver", node.driver}}, {{"driver", usual.driver}}, found);
  compare({{"system", node.release}}, {{"system", usual.release}}, found);
  compare(check_results(node), check_results(usual), found);
  compare(node.packages, usual.packages, found);
  compare(search_paths(node), search_paths(usual), found);
  if (found.size() > most) {
    found[most] = fmt::format("and {} more", found.size() - most);
    found.resize(most + 1);
  }
  return join(found, "; ");
}

}  // namespace coord::terminal
