#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "common/base/fd.hpp"

namespace coord {

/// Turns signals into a readable descriptor. Create it before any thread, so that all of them block these.
class SignalPipe {
 public:
  explicit SignalPipe(std::initializer_list<int> signals);

  int fd() const { return fd_.get(); }
  /// The next pending signal, without waiting.
  std::optional<int> take();

 private:
  Fd fd_;
};

/// "SIGSEGV".
std::string signal_name(int signal);

}  // namespace coord
