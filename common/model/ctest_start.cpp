#include "common/model/ctest_start.hpp"

#include <cctype>

namespace coord {
namespace {

struct Modification {
  std::string name;
  std::string operation;
  std::string value;
};

const std::map<std::string, std::string> list_separators{
    {"string", ""}, {"path_list", ":"}, {"cmake_list", ";"}};

std::optional<Modification> parse_modification(const std::string& entry) {
  const auto equals = entry.find('=');
  const auto colon = entry.find(':', equals);
  if (colon == std::string::npos) return std::nullopt;
  const std::string operation = entry.substr(equals + 1, colon - equals - 1);
  const bool extends = (operation.ends_with("_append") || operation.ends_with("_prepend")) &&
                       list_separators.contains(operation.substr(0, operation.rfind('_')));
  if (!extends && operation != "set" && operation != "unset" && operation != "reset") return std::nullopt;
  return Modification{entry.substr(0, equals), operation, entry.substr(colon + 1)};
}

/// Adds one to the `changes` that are to be made to `env`.
void modify(const Modification& change, const Environment& env, EnvChanges& changes) {
  const auto& [name, operation, value] = change;
  if (operation == "reset") {
    changes.erase(name);
  } else if (operation == "set" || operation == "unset") {
    changes[name] = operation == "set" ? std::optional(value) : std::nullopt;
  } else {
    const std::string old = changes.contains(name) && changes.at(name) ? *changes.at(name)
                            : env.contains(name)                       ? env.at(name)
                                                                       : "";
    const std::string separator =
        old.empty() ? "" : list_separators.at(operation.substr(0, operation.rfind('_')));
    changes[name] = operation.ends_with("_append") ? old + separator + value : value + separator + old;
  }
}

/// A test may hide its GPUs, but not choose others.
void change_variables(EnvChanges changes, const JobPlace& place, JobStart& start) {
  std::erase_if(changes, [&](const auto& change) {
    const auto& [name, value] = change;
    return place.fixed.contains(name) && name != "TMPDIR" && value != "" && value != "-1";
  });
  apply_changes(changes, start.env);
  for (auto& [name, value] : changes) start.changes[name] = std::move(value);
}

}  // namespace

std::string ctest_text(const CtestTest& test, const fs::path& root, const std::string& text) {
  if (root == test.root || !stays_inside(fs::path(test.root).lexically_relative(test.base).string()))
    return text;
  const std::string base =
      (root / fs::path(test.base).lexically_relative(test.root) / "").lexically_normal().parent_path();
  const auto is_in_name = [&](std::size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || contains("._-", text.substr(at, 1)));
  };
  std::string moved;
  std::size_t done = 0;
  for (auto at = text.find(test.base); at != std::string::npos;
       at = text.find(test.base, at + test.base.size())) {
    const bool follows_flag = at == 2 && text.starts_with('-');  // As in -I/path.
    if ((is_in_name(at - 1) && !follows_flag) || is_in_name(at + test.base.size())) continue;
    moved += text.substr(done, at - done) + base;
    done = at + test.base.size();
  }
  return moved + text.substr(done);
}

std::optional<std::string> bad_modification(const CtestTest& test) {
  for (const std::string& entry : test.modifications) {
    if (!parse_modification(entry)) return entry;
  }
  return std::nullopt;
}

Strings start_ctest(const CtestTest& test, const JobPlace& place, JobStart& start) {
  const auto here = [&](const std::string& text) { return ctest_text(test, place.root, text); };
  start.cwd = place.root / here(test.cwd);
  // A test that is told of resources would put their ids in the place of its mask, as RAPIDS' wrapper does.
  EnvChanges stated{{"CTEST_INTERACTIVE_DEBUG_MODE", "1"}, {"CTEST_RESOURCE_GROUP_COUNT", std::nullopt}};
  for (const std::string& entry : test.environment) {
    const auto equals = entry.find('=');
    stated[entry.substr(0, equals)] =
        equals == std::string::npos ? std::nullopt : std::optional(here(entry.substr(equals + 1)));
  }
  change_variables(std::move(stated), place, start);
  EnvChanges modified;
  for (const std::string& entry : test.modifications) {
    if (const auto change = parse_modification(here(entry))) modify(*change, start.env, modified);
  }
  change_variables(std::move(modified), place, start);
  Strings command;
  for (const std::string& word : test.command) command.push_back(here(word));
  return command;
}

}  // namespace coord
