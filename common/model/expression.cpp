#include "common/model/expression.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/text.hpp"
#include "common/model/limits.hpp"

namespace coord {
namespace {

bool is_word_character(unsigned char c) {
  return std::isalnum(c) != 0 || c >= 0x80 || contains("_:+-.[]\\/", std::string(1, static_cast<char>(c)));
}

/// Recursive descent. No operand is short-circuited, since each must be read.
class ExpressionReader {
 public:
  ExpressionReader(std::string_view text, const std::function<bool(std::string_view)>& word_holds)
      : rest_(trim(text)), word_holds_(word_holds) {}

  std::optional<bool> read() {
    const bool value = rest_.empty() || disjunction(0);
    return broken_ || !rest_.empty() ? std::nullopt : std::optional(value);
  }

 private:
  std::string_view next_token() const {
    const std::size_t length = std::ranges::find_if_not(rest_, is_word_character) - rest_.begin();
    return rest_.substr(0, std::max<std::size_t>(length, 1));
  }

  bool accept(std::string_view token) {
    if (broken_ || next_token() != token) return false;
    rest_ = trim(rest_.substr(token.size()));
    return true;
  }

  bool disjunction(std::size_t depth) {
    bool value = conjunction(depth);
    while (accept("or")) value = conjunction(depth) || value;
    return value;
  }

  bool conjunction(std::size_t depth) {
    bool value = negation(depth);
    while (accept("and")) value = negation(depth) && value;
    return value;
  }

  bool negation(std::size_t depth) {
    if (depth > limits::nesting) broken_ = true;
    if (accept("not")) return !negation(depth + 1);
    if (!accept("(")) return word();
    const bool value = disjunction(depth + 1);
    if (!accept(")")) broken_ = true;
    return value;
  }

  bool word() {
    const std::string_view token = next_token();
    if (token.empty() || !is_word_character(token.front()) || token == "and" || token == "or") broken_ = true;
    if (!accept(token)) return false;
    if (accept("(")) pass_arguments();
    return word_holds_(token);
  }

  /// Those of a mark, as in `device(kind="gpu")`, are for pytest to judge.
  void pass_arguments() {
    while (!rest_.empty() && rest_.front() != ')') {
      const bool quoted = rest_.front() == '"' || rest_.front() == '\'';
      const std::size_t last = quoted ? rest_.find(rest_.front(), 1) : 0;
      rest_.remove_prefix(last == std::string_view::npos ? rest_.size() : last + 1);
    }
    if (!accept(")")) broken_ = true;
  }

  std::string_view rest_;
  const std::function<bool(std::string_view)>& word_holds_;
  bool broken_ = false;
};

}  // namespace

std::optional<bool> evaluate_expression(std::string_view expression,
                                        const std::function<bool(std::string_view word)>& word_holds) {
  return ExpressionReader(expression, word_holds).read();
}

bool is_expression(std::string_view expression) {
  return evaluate_expression(expression, [](std::string_view) { return false; }).has_value();
}

}  // namespace coord
