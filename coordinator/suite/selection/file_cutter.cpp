#include "coordinator/suite/selection/file_cutter.hpp"

#include <algorithm>
#include <cmath>

namespace coord::suite {
namespace {

std::string class_of(const std::string& id) { return id.substr(0, id.rfind("::", id.find('['))); }

int scaled(double fraction) { return static_cast<int>(std::lround(fraction * Piece::scale)); }

}  // namespace

FileCutter::FileCutter(const Estimate& estimate, bool by_class, Seconds long_from)
    : by_class_(by_class), other_time_(estimate.work) {
  // Sorted first, so that every shard adds up the same numbers in the same order.
  for (const auto& [id, time] : std::map(estimate.tests.begin(), estimate.tests.end()))
    long_tests_[by_class ? class_of(id) : id] += time;
  std::erase_if(long_tests_, [&](const auto& test) { return test.second < long_from; });
  for (const auto& [id, time] : long_tests_) other_time_ -= time;
  if (other_time_ < long_from && !long_tests_.empty()) other_time_ = {};
}

Seconds FileCutter::left() const {
  Seconds time = other_time_;
  for (const auto& [id, test] : long_tests_) time += test;
  return time;
}

Seconds FileCutter::longest_test() const {
  Seconds longest{};
  for (const auto& [id, time] : long_tests_) longest = std::max(longest, time);
  return longest;
}

Seconds FileCutter::deal(int shard, Seconds wanted) {
  Dealt& dealt = dealt_[shard];
  Seconds given{};
  for (auto test = long_tests_.begin(); test != long_tests_.end();) {
    if (given > Seconds(0) && given + test->second > wanted) {
      ++test;
      continue;
    }
    given += test->second;
    dealt.long_tests.push_back(test->first);
    test = long_tests_.erase(test);
  }
  const Seconds other = std::clamp(wanted - given, Seconds(0), other_time_);
  other_time_ -= other;
  dealt.other_time += other;
  dealt.time += given + other;
  return given + other;
}

std::map<int, Piece> FileCutter::pieces() const {
  // Even where all known tests are placed by id, new ones need a place.
  const auto hashed_time = [](const Dealt& dealt) { return dealt.other_time + dealt.time / 1000; };
  Seconds time{};
  Seconds hashed{};
  for (const auto& [shard, dealt] : dealt_) {
    time += dealt.time;
    hashed += hashed_time(dealt);
  }
  std::map<int, Piece> pieces;
  Seconds hashed_so_far{};
  int from = 0;
  for (const auto& [shard, dealt] : dealt_) {
    hashed_so_far += hashed_time(dealt);
    Piece piece{.number = static_cast<int>(pieces.size()) + 1,
                .count = static_cast<int>(dealt_.size()),
                .share = std::max(scaled(dealt.time / time), 1),
                .own = dealt.long_tests,
                .from = from,
                .by_class = by_class_};
    from = piece.to = piece.number == piece.count ? Piece::scale : scaled(hashed_so_far / hashed);
    for (const auto& [other_shard, other] : dealt_) {
      if (other_shard != shard)
        piece.others.insert(piece.others.end(), other.long_tests.begin(), other.long_tests.end());
    }
    pieces.emplace(shard, std::move(piece));
  }
  return pieces;
}

}  // namespace coord::suite
