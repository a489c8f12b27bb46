#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/model/device.hpp"

namespace coord {

/// Wildcard patterns, by the name of a variable.
using EnvPatterns = std::map<std::string, Strings>;

/// What an agent found out about its machine for one run.
struct Facts {
  std::string host;
  std::string os;       ///< "linux"
  std::string release;  ///< Distribution and kernel.
  std::string driver;
  std::string confinement;                      ///< "env" or "namespace"
  std::string python;                           ///< "3.12.1"; empty without one.
  std::map<std::string, std::string> packages;  ///< Versions, by `canonical_package` name.
  Environment env;  ///< What workers start from. It holds secrets, so it is never stored as it is.
  std::map<std::string, bool> checks;
  std::string root;
  EnvChanges overridden;    ///< What the variables of the suite's `env` were before it set them.
  Strings passed;           ///< The names in `env` whose values came by `pass_env` or `{env:NAME}`.
  EnvPatterns env_matches;  ///< In a journal, for variables that `when` asks about: the patterns that match.
  Labels labels;
  COORD_FIELDS(host, os, release, driver, confinement, python, packages, env, checks, root, overridden,
               passed, env_matches, labels)
};

/// A `when` table. Every key must hold; within a list any one item; an empty list always holds.
struct Condition {
  Strings vendor;  ///< Wildcard patterns, as are `arch`, `os` and the values of `env`.
  Strings arch;
  Strings os;
  Strings gpus;  ///< Version constraints such as ">=2,<8", as are `python` and the values of `package`.
  Strings python;
  std::map<std::string, Strings> package;
  EnvPatterns env;  ///< An unset variable reads as empty.
  std::map<std::string, bool> check;
  std::vector<Condition> all_of;
  std::vector<Condition> any_of;
  std::vector<Condition> none_of;
  std::map<std::string, Strings> label;  ///< Wildcard patterns. None matches a label that the agent lacks.
  COORD_FIELDS(vendor, arch, os, gpus, python, package, env, check, all_of, any_of, none_of, label)

  bool operator==(const Condition&) const = default;
};

/// Where a condition is judged.
struct Site {
  const Facts& facts;
  const std::vector<Device>& devices;  ///< All of the node's: `gpus` counts these.
  const Device* device = nullptr;      ///< The job's GPU. Without one, any of the node's may match.
  const Lease* lease = nullptr;        ///< The job's, once it has one.
};

Site site_of(const Facts& facts, const std::vector<Device>& devices, const Lease& lease);

bool holds(const Condition& condition, const Site& site);

/// `arch = "gfx94*", python = ">=3.10"`, for messages.
std::string describe_condition(const Condition& condition);

/// Python's normal form of a distribution's name: "Foo_Bar" is "foo-bar".
std::string canonical_package(std::string_view name);

}  // namespace coord
