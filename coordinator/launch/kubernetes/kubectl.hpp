#pragma once

#include <optional>
#include <string>

#include "common/base/child.hpp"
#include "common/base/json.hpp"

namespace coord::launch {

/// The value at a JSON pointer, or null.
const Json& field(const Json& object, const std::string& pointer);
/// Empty unless there is a text.
std::string text_field(const Json& object, const std::string& pointer);

/// The user's kubectl, held to the context that is current now. All calls block, and throw an `Error` with
/// kubectl's own words.
class Kubectl {
 public:
  /// Throws an `Error` unless a context or a pod's service account leads to a cluster.
  Kubectl();
  Kubectl(const Kubectl&) = delete;
  Kubectl& operator=(const Kubectl&) = delete;
  /// Deletes the Jobs and Secrets that it has created, and waits for their pods to go.
  ~Kubectl();

  /// Reads YAML or JSON, without the cluster.
  Json parse(const std::string& text) const;
  /// Has the API server judge the object, and keeps to its namespace from then on.
  void try_out(const Json& object);
  /// After `try_out`. The object is deleted with this, and with this process however that ends.
  Json create(const Json& object);
  /// Runs a command that takes `-o json`.
  Json ask(Strings words, const std::string& input = "") const;

  const std::string& name_space() const { return namespace_; }

 private:
  Strings command_;
  std::string namespace_;
  Pipe lifeline_;  ///< Carries the names of what is to be deleted once it closes.
  std::optional<Child> guard_;
};

}  // namespace coord::launch
