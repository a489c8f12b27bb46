#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <msgpack/object.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include "common/base/error.hpp"
#include "common/base/time.hpp"

/// MessagePack for any type that lists its `COORD_FIELDS`. A struct is a map by field name, without the
/// fields that are empty by default; an enum is its number; a variant is `[index, value]`.
namespace coord::wire {

namespace packing {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

/// Removes the first name from "a, b, c".
std::string_view pop_field_name(std::string_view& names);
[[noreturn]] void mismatch(std::string_view expected);
msgpack::object_handle parse(std::string_view bytes);

class Writer {
 public:
  explicit Writer(std::string& bytes) : sink_{bytes} {}

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value ? packer_.pack_true() : packer_.pack_false();
    } else if constexpr (std::is_enum_v<T> || std::is_signed_v<T>) {
      packer_.pack_int64(static_cast<std::int64_t>(value));
    } else if constexpr (std::is_unsigned_v<T>) {
      packer_.pack_uint64(value);
    } else if constexpr (std::is_same_v<T, Seconds>) {
      packer_.pack_double(value.count());
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      put_text(value);
    } else if constexpr (is_a<T, std::optional>) {
      value ? put(*value) : void(packer_.pack_nil());
    } else if constexpr (is_a<T, std::vector>) {
      packer_.pack_array(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (is_a<T, std::map>) {
      packer_.pack_map(value.size());
      for (const auto& [key, item] : value) put(key), put(item);
    } else if constexpr (is_a<T, std::variant>) {
      packer_.pack_array(2);
      put(value.index());
      std::visit([this](const auto& chosen) { this->put(chosen); }, value);
    } else {
      value.fields(*this);
    }
  }

  template <class... Fields>
  void operator()([[maybe_unused]] std::string_view names, const Fields&... fields) {
    packer_.pack_map((0 + ... + (omitted(fields) ? 0 : 1)));
    (put_field(pop_field_name(names), fields), ...);
  }

 private:
  struct Sink {
    std::string& bytes;
    void write(const char* data, std::size_t size) { bytes.append(data, size); }
  };

  template <class T>
  static bool omitted(const T& field) {
    if constexpr (std::is_same_v<T, std::string>) return field.empty();
    if constexpr (is_a<T, std::optional>) return !field;
    return false;
  }

  template <class T>
  void put_field(std::string_view name, const T& field) {
    if (omitted(field)) return;
    put_text(name);
    put(field);
  }

  void put_text(std::string_view text);

  Sink sink_;
  msgpack::packer<Sink> packer_{sink_};
};

std::string_view text_of(const msgpack::object& object);
Seconds seconds_of(const msgpack::object& object);
std::span<const msgpack::object> items_of(const msgpack::object& object);
std::span<const msgpack::object_kv> entries_of(const msgpack::object& object);

template <class T>
void get(const msgpack::object& object, T& value);

/// Fills a struct. Unknown keys are ignored, and missing ones keep their defaults.
class Reader {
 public:
  explicit Reader(const msgpack::object& object) : entries_(entries_of(object)) {}

  template <class... Fields>
  void operator()([[maybe_unused]] std::string_view names, Fields&... fields) {
    (get_field(pop_field_name(names), fields), ...);
  }

 private:
  template <class T>
  void get_field(std::string_view name, T& field) {
    if (const msgpack::object* object = find(name)) get(*object, field);
  }

  const msgpack::object* find(std::string_view name);

  std::span<const msgpack::object_kv> entries_;
  std::size_t next_ = 0;  ///< Fields nearly always come in order.
};

template <class Variant, std::size_t... Index>
void get_alternative(std::size_t index, const msgpack::object& object, Variant& value,
                     std::index_sequence<Index...>) {
  const bool known = ((index == Index && (get(object, value.template emplace<Index>()), true)) || ...);
  if (!known) mismatch("a known kind of message");
}

template <class T>
void get(const msgpack::object& object, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    if (object.type != msgpack::type::BOOLEAN) mismatch("true or false");
    value = object.via.boolean;
  } else if constexpr (std::is_enum_v<T>) {
    unsigned number = 0;
    get(object, number);
    if (number > static_cast<unsigned>(last_of(T{}))) mismatch("a known choice");
    value = static_cast<T>(number);
  } else if constexpr (std::is_integral_v<T>) {
    const bool fits = (object.type == msgpack::type::POSITIVE_INTEGER && std::in_range<T>(object.via.u64)) ||
                      (object.type == msgpack::type::NEGATIVE_INTEGER && std::in_range<T>(object.via.i64));
    if (!fits) mismatch("a whole number in range");
    value = static_cast<T>(object.via.i64);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    value = seconds_of(object);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = text_of(object);
  } else if constexpr (is_a<T, std::optional>) {
    object.is_nil() ? value.reset() : get(object, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    value.clear();
    for (const msgpack::object& item : items_of(object)) get(item, value.emplace_back());
  } else if constexpr (is_a<T, std::map>) {
    for (const msgpack::object_kv& entry : entries_of(object)) {
      typename T::key_type key{};
      get(entry.key, key);
      get(entry.val, value[key]);
    }
  } else if constexpr (is_a<T, std::variant>) {
    const auto pair = items_of(object);
    if (pair.size() != 2) mismatch("a kind and a value");
    std::size_t index = 0;
    get(pair[0], index);
    get_alternative(index, pair[1], value, std::make_index_sequence<std::variant_size_v<T>>{});
  } else {
    Reader reader(object);
    value.fields(reader);
  }
}

}  // namespace packing

/// Appends to `bytes`.
template <class T>
void pack_into(std::string& bytes, const T& value) {
  packing::Writer(bytes).put(value);
}

template <class T>
std::string pack(const T& value) {
  std::string bytes;
  pack_into(bytes, value);
  return bytes;
}

/// Throws an `Error` for anything malformed or over the limits.
template <class T>
T unpack(std::string_view bytes) {
  T value{};
  packing::get(packing::parse(bytes).get(), value);
  return value;
}

}  // namespace coord::wire
