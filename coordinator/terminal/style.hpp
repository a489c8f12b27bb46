#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

/// Turns text that tests and agents supply into text that a terminal can only display.
namespace coord::terminal {

enum class Tone { plain, good, bad, doubtful, strong, faint };

struct Style {
  bool color = false;

  std::string paint(Tone tone, std::string_view text) const;
};

/// Colours are dropped; line breaks and other control characters are spelled out.
std::string one_line(std::string_view text);
/// Each line of `text` behind `margin`, made safe as by `one_line`.
std::string with_margin(std::string_view margin, std::string_view text);

/// The columns that a line takes. Its colours take none.
std::size_t width_of(std::string_view line);
/// Cuts the end off a line, which may have colours.
std::string cut_end(std::string_view line, std::size_t columns);
/// Cuts the middle out of a line without colours: an id is told by its two ends.
std::string cut_middle(std::string_view line, std::size_t columns);
std::string pad_end(std::string_view line, std::size_t columns);

/// As `format_duration`, but in whole seconds, for a figure that keeps changing.
std::string clock_text(Seconds time);

}  // namespace coord::terminal
