#include "common/wire/packing.hpp"

#include <algorithm>
#include <cmath>

#include "common/model/limits.hpp"

namespace coord::wire::packing {
namespace {

struct DepthCheck : msgpack::v2::null_visitor {
  bool start_array(std::uint32_t /*count*/) { return ++depth <= limits::nesting; }
  bool start_map(std::uint32_t /*count*/) { return ++depth <= limits::nesting; }
  bool end_array() { return depth-- > 0; }
  bool end_map() { return depth-- > 0; }

  std::size_t depth = 0;
};

}  // namespace

std::string_view pop_field_name(std::string_view& names) {
  const auto name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(names.size(), name.size() + 2));
  return name;
}

void mismatch(std::string_view expected) { throw Error("malformed data: expected {}", expected); }

msgpack::object_handle parse(std::string_view bytes) {
  // Every item takes a byte, so no honest count exceeds the size. The defaults let five bytes claim 48 GiB.
  const std::size_t size = bytes.size();
  const msgpack::unpack_limit limit(size, size / 2, size, size, 0, limits::nesting);
  const auto refer_to_input = [](msgpack::type::object_type, std::size_t, void*) { return true; };
  std::size_t used = 0;
  msgpack::object_handle parsed;
  try {
    // A dry run allocates nothing, and proves that the items which the counts announce are really there.
    DepthCheck shallow;
    if (!msgpack::v2::parse(bytes.data(), size, used, shallow) || used != size)
      mismatch("one whole value, not too deep");
    parsed = msgpack::unpack(bytes.data(), size, refer_to_input, nullptr, limit);
  } catch (const msgpack::unpack_error& error) {
    throw Error("malformed data: {}", error.what());
  }
  return parsed;
}

void Writer::put_text(std::string_view text) {
  packer_.pack_str(text.size());
  packer_.pack_str_body(text.data(), text.size());
}

std::string_view text_of(const msgpack::object& object) {
  if (object.type != msgpack::type::STR) mismatch("a text");
  return {object.via.str.ptr, object.via.str.size};
}

Seconds seconds_of(const msgpack::object& object) {
  if (object.type == msgpack::type::POSITIVE_INTEGER) return Seconds(static_cast<double>(object.via.u64));
  const bool is_float = object.type == msgpack::type::FLOAT64 || object.type == msgpack::type::FLOAT32;
  if (!is_float || std::isnan(object.via.f64) || object.via.f64 < 0) mismatch("a time");
  return Seconds(object.via.f64);
}

std::span<const msgpack::object> items_of(const msgpack::object& object) {
  if (object.type != msgpack::type::ARRAY) mismatch("a list");
  return {object.via.array.ptr, object.via.array.size};
}

std::span<const msgpack::object_kv> entries_of(const msgpack::object& object) {
  if (object.type != msgpack::type::MAP) mismatch("a map");
  return {object.via.map.ptr, object.via.map.size};
}

const msgpack::object* Reader::find(std::string_view name) {
  for (std::size_t step = 0; step < entries_.size(); ++step) {
    const std::size_t at = (next_ + step) % entries_.size();
    if (text_of(entries_[at].key) != name) continue;
    next_ = at + 1;
    return &entries_[at].val;
  }
  return nullptr;
}

}  // namespace coord::wire::packing
