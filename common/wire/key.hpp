#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

namespace coord::wire {

/// A cluster's two CURVE key pairs, as raw bytes. An agent's key lacks the coordinator's secret.
struct ClusterKey {
  std::string coordinator_public;
  std::optional<std::string> coordinator_secret;
  std::string agent_public;
  std::string agent_secret;

  /// The text of a new key file.
  static std::string generate();
  /// Reads either kind of key file. `origin` names it in errors.
  static ClusterKey parse(std::string_view text, std::string_view origin);
  static ClusterKey load(const fs::path& file);

  /// The one line of an agent's key file, with its line feed.
  std::string agent_text() const;
};

/// ~/.config/coord/cluster.key
fs::path default_key_file();

/// Where the agents' key for `file` is written.
fs::path agent_key_file(const fs::path& file);

/// Writes `file` and `file.agent`, for their owner's eyes only. Overwrites nothing.
void create_key_files(const fs::path& file);

/// A warning, if other users can read the file.
std::optional<std::string> key_exposure(const fs::path& file);

}  // namespace coord::wire
