#pragma once

#include <concepts>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

namespace coord::report {

/// Streams JSON into a file, and places the commas. No `<` is written as such, so the text can stand inside
/// an HTML `<script>`.
class JsonWriter {
 public:
  explicit JsonWriter(AtomicFile& file) : file_(file) {}

  template <std::invocable Body>
  void object(Body body) {
    open("{");
    body();
    close("}");
  }

  template <std::invocable Body>
  void array(Body body) {
    open("[");
    body();
    close("]");
  }

  /// An object on a line of its own.
  template <std::invocable Body>
  void line(Body body) {
    object(body);
    file_.write("\n");
    needs_comma_ = false;
  }

  /// The value, object or array must follow.
  JsonWriter& key(std::string_view name);

  template <class Value>
  void field(std::string_view name, const Value& content) {
    key(name).value(content);
  }

  void field_unless_empty(std::string_view name, std::string_view text) {
    if (!text.empty()) field(name, text);
  }

  void value(std::string_view text);
  /// In seconds, to the microsecond.
  void value(Seconds time);

  template <std::integral Number>
  void value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      literal(number ? "true" : "false");
    } else {
      literal(std::to_string(number));
    }
  }

  template <class Value>
  void value(const std::optional<Value>& content) {
    content ? value(*content) : literal("null");
  }

  template <class Value>
  void value(const std::vector<Value>& items) {
    array([&] {
      for (const Value& item : items) value(item);
    });
  }

  template <class Value>
  void value(const std::map<std::string, Value>& items) {
    object([&] {
      for (const auto& [name, item] : items) field(name, item);
    });
  }

 private:
  void literal(std::string_view text);
  void open(std::string_view bracket);
  void close(std::string_view bracket);

  AtomicFile& file_;
  bool needs_comma_ = false;
};

}  // namespace coord::report
