#include "coordinator/terminal/screen.hpp"

#include <utility>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace coord::terminal {

Size Screen::size() const {
  winsize window{};
  if (::ioctl(fd_, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 || window.ws_row == 0) return {};
  return {.columns = window.ws_col, .rows = window.ws_row};
}

bool Screen::can_draw() {
  const pid_t foreground = ::tcgetpgrp(fd_);
  return (foreground <= 0 || foreground == ::getpgrp()) && writer_.idle();
}

void Screen::print(std::string_view lines) {
  constexpr std::size_t most_waiting = std::size_t{1} << 20U;
  printed_ += lines;
  if (printed_.size() > most_waiting) draw();
}

void Screen::draw(const Strings& view) {
  // The cursor rests on an empty line above the view. From there "erase below" removes the view however a
  // resize has wrapped it, and what another process prints lands on a clean line. Wrapping is off
  // while it is drawn, for a frame that was made just before the window shrank.
  std::string bytes = std::exchange(printed_, {});
  if (has_view_) bytes.insert(0, "\r\x1b[J");
  has_view_ = !view.empty();
  if (has_view_) bytes += fmt::format("\n\x1b[?7l{}\x1b[?7h\r\x1b[{}A", join(view, "\n"), view.size());
  writer_.write(bytes);
}

void Screen::close_view() {
  draw();
  writer_.drain();
}

}  // namespace coord::terminal
