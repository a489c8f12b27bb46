#include "agent/jobs/ranks/rank_protocol.hpp"

#include "common/wire/packing.hpp"

namespace coord::jobs::ranks {

std::string encode_news(const News& news) { return wire::pack(news); }
std::string encode_order(const Order& order) { return wire::pack(order); }
News decode_news(std::string_view bytes) { return wire::unpack<News>(bytes); }
Order decode_order(std::string_view bytes) { return wire::unpack<Order>(bytes); }

}  // namespace coord::jobs::ranks
