#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "agent/jobs/ranks/rank_identity.hpp"
#include "common/model/messages.hpp"

/// What each node of an attempt tells the lead about its ranks, and what the lead orders. The lead's own node
/// does the same, without the `msg::Relay` around it.
///
///     lead            each node
///     Start     ->                  only between nodes
///               <-    (Joined, Said*, Left)*
///     Proceed*  ->                  once every rank has fixed its list, or ended a test
///     Stop?     ->
///               <-    Ended
namespace coord::jobs::ranks {

/// What is left of a rank.
struct RankEvidence {
  std::string stacks;
  std::string out;
  std::string err;
  COORD_FIELDS(stacks, out, err)
};

namespace news {

/// The node's next rank. They are counted from 0 in this order.
struct Joined {
  std::string name;  ///< "rank 1", or "rank 1 on gpu-7".
  RankIdentity identity;
  COORD_FIELDS(name, identity)
};

/// A line of the worker protocol.
struct Said {
  std::uint32_t rank = 0;
  std::string line;
  COORD_FIELDS(rank, line)
};

struct Left {
  std::uint32_t rank = 0;
  COORD_FIELDS(rank)
};

/// No process of the attempt is left on the node.
struct Ended {
  std::string node;
  std::optional<int> status;  ///< The wrapper's, as `waitpid` gives it. Nothing if it was stopped.
  std::string output;         ///< The wrapper's own.
  std::vector<RankEvidence> ranks;
  std::vector<msg::Reported> reports;  ///< A command's cases, or why nothing could be started.
  COORD_FIELDS(node, status, output, ranks, reports)
};

}  // namespace news

namespace order {

/// Where the ranks meet.
struct Start {
  std::string address;  ///< Empty if the lead is on the coordinator's machine.
  int port = 0;
  COORD_FIELDS(address, port)
};

struct Proceed {
  COORD_NO_FIELDS
};

struct Stop {
  bool with_stacks = false;
  COORD_FIELDS(with_stacks)
};

}  // namespace order

using News = std::variant<news::Joined, news::Said, news::Left, news::Ended>;
using Order = std::variant<order::Start, order::Proceed, order::Stop>;

std::string encode_news(const News& news);
std::string encode_order(const Order& order);
/// Both throw an `Error` for anything malformed.
News decode_news(std::string_view bytes);
Order decode_order(std::string_view bytes);

}  // namespace coord::jobs::ranks
