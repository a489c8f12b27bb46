#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/model/messages.hpp"

namespace coord {

/// These choose which code runs and how, and are known to hold paths, numbers or switches.
bool is_safe_variable(std::string_view name);

/// Not a safe variable, nor a value that any text might hold by chance: a short one, a plain word or a path.
bool may_be_secret(const std::string& name, const std::string& value);

/// Takes the values that were handed to tests out of what they print, and leaves `{env:NAME}` there.
class SecretMask {
 public:
  /// Passes over a value unless it `may_be_secret`.
  void add(const std::string& name, const std::string& value);
  /// The variables that a node's workers inherit. Nobody has said that these are secrets, so more are passed
  /// over: all paths, what the reports say of the node anyway, and values of under 12 characters.
  void add_inherited(const Facts& facts);

  void hide_in(std::string& text) const;
  /// A piece of an attempt's output. An end that may begin a value is held back for the next piece.
  std::string hide_in_output(AttemptId attempt, std::string_view piece, const std::string& source = "");
  /// What is still held back, once the attempt has ended.
  std::string end_output(AttemptId attempt, const std::string& source = "");
  /// The attempt's sources of which something is held back.
  Strings held_sources(AttemptId attempt) const;

 private:
  std::vector<std::pair<std::string, std::string>> values_;  ///< With what stands for each; longest first.
  std::map<std::pair<AttemptId, std::string>, std::string> held_;
};

}  // namespace coord
