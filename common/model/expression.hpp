#pragma once

#include <functional>
#include <optional>
#include <string_view>

namespace coord {

/// Evaluates an expression of pytest's `-k` or `-m`: words joined by `and`, `or`, `not` and parentheses.
/// A blank one is true. Nothing if it is malformed.
std::optional<bool> evaluate_expression(std::string_view expression,
                                        const std::function<bool(std::string_view word)>& word_holds);

bool is_expression(std::string_view expression);

}  // namespace coord
