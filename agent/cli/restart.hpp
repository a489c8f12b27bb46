#pragma once

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::agent_commands {

/// How this program was started, noted before an upgrade can replace it.
class Restart {
 public:
  Restart();

  /// Becomes the program that is now at the same path, with the same arguments. Returns only if that fails.
  void run() const;

 private:
  fs::path program_;
  Strings words_;
};

}  // namespace coord::agent_commands
