#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/text.hpp"
#include "coordinator/terminal/writer.hpp"

namespace coord::terminal {

struct Size {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

/// Lines that scroll, above a view that is redrawn in place.
class Screen {
 public:
  explicit Screen(int fd) : fd_(fd), writer_(fd) {}
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { close_view(); }

  Size size() const;
  /// False for a job in the shell's background, and while the terminal has not taken the last frame.
  bool can_draw();

  /// Whole lines. They wait for the next `draw`.
  void print(std::string_view lines);
  /// Writes what was printed and replaces the view, whose lines must fit the screen.
  void draw(const Strings& view = {});
  /// Removes the view, and returns when all is written.
  void close_view();

 private:
  int fd_;
  Writer writer_;
  std::string printed_;
  bool has_view_ = false;
};

}  // namespace coord::terminal
