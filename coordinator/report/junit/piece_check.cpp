#include "coordinator/report/junit/piece_check.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/model/limits.hpp"
#include "coordinator/report/compression.hpp"

namespace coord::report {
namespace {

constexpr char own_sign = '+';
constexpr char other_sign = '-';
constexpr std::string_view skipped_word = "skipped";
/// Of the names in one property, so that it stays below the longest text that is read whole.
constexpr std::size_t most_bytes = limits::id_bytes + 2;

junit::Case lost_test(const std::string& name, bool was_skipped) {
  const std::size_t end = name.find("::");
  return {.test = {.classname = name.substr(0, end),
                   .name = end == std::string::npos ? name : name.substr(end + 2)},
          .result = was_skipped
                        ? skipped_result("it fell to a shard that skipped the whole file")
                        : error_result(error_type::not_run,
                                       "not run: it fell to a shard that did not collect it. With "
                                       "`split = false`, one shard runs all that it collects of this file")};
}

Property property_of(const Piece& piece, std::string_view tests) {
  return {piece_property, fmt::format("{}/{} {} {}", piece.number, piece.count, piece.job, tests)};
}

}  // namespace

std::vector<Property> piece_properties(const Piece& piece, const PieceView& view) {
  Strings lists;
  const auto add = [&](char sign, std::string_view name) {
    name = name.substr(0, limits::id_bytes);
    if (lists.empty() || lists.back().size() + name.size() + 2 > most_bytes) {
      lists.emplace_back();
    } else {
      lists.back() += '\0';
    }
    lists.back().append(1, sign).append(name);
  };
  for (const std::string& name : view.own) add(own_sign, name);
  for (const std::string& name : view.others) add(other_sign, name);
  std::vector<Property> properties;
  properties.reserve(lists.size());
  for (const std::string& list : lists) properties.push_back(property_of(piece, compressed(list)));
  return properties;
}

Property skipped_piece_property(const Piece& piece) { return property_of(piece, skipped_word); }

void PieceCheck::add(const junit::Report& report, const std::string& file) {
  for (const junit::Suite& suite : report.suites) {
    std::map<std::pair<std::string, std::string>, Counts> found;  // By job and piece.
    for (const Property& property : suite.properties) {
      if (property.name != piece_property) continue;
      const Strings words = split(property.value, ' ');
      if (words.size() == 3 && words[2] == skipped_word) {
        CutFile& cut = files_.try_emplace(words[1], CutFile{.label = suite.name}).first->second;
        cut.skipped_pieces.insert(words[0]);
        cut.piece_count = parse_integer(words[0].substr(words[0].find('/') + 1)).value_or(0);
        continue;
      }
      const auto list = words.size() == 3 ? uncompressed(words[2], most_bytes) : std::nullopt;
      if (!list) {
        unreadable_.push_back(fmt::format("{}: the {} of {} is damaged. Use the report as its shard wrote it",
                                          file, piece_property, suite.name));
        break;
      }
      Counts& counts = found[{words[1], words[0]}];
      for (const std::string& entry : split(*list, '\0')) {
        Count& count = counts[entry.substr(entry.empty() ? 0 : 1)];
        ++count.collected;
        if (entry.starts_with(own_sign)) ++count.own;
      }
    }
    for (const auto& [key, counts] : found) {
      CutFile& cut = files_.try_emplace(key.first, CutFile{.label = suite.name}).first->second;
      // A shard has its piece once for each architecture.
      Counts& known = cut.pieces[key.second];
      for (const auto& [name, count] : counts) {
        Count& most = known[name];
        most = {std::max(most.own, count.own), std::max(most.collected, count.collected)};
      }
    }
  }
}

PieceCheck::Counts PieceCheck::CutFile::total() const {
  Counts counts;
  for (const auto& [number, piece] : pieces) {
    for (const auto& [name, count] : piece) {
      Count& sum = counts[name];
      sum = {sum.own + count.own, std::max(sum.collected, count.collected)};
    }
  }
  return counts;
}

/// So it did if each other shard has it, and has left it to another.
bool PieceCheck::CutFile::fell_to_skipped_piece(const std::string& name, int collected) const {
  const auto skips = static_cast<std::size_t>(std::ranges::count_if(
      skipped_pieces, [&](const std::string& number) { return !pieces.contains(number); }));
  return skips > 0 && skips + pieces.size() == piece_count &&
         std::ranges::all_of(pieces, [&](const auto& piece) {
           const auto count = piece.second.find(name);
           return count != piece.second.end() && count->second.collected == collected;
         });
}

Strings PieceCheck::problems() const {
  Strings problems = unreadable_;
  for (const auto& [job, file] : files_) {
    const Counts counts = file.total();
    const auto doubled = std::ranges::find_if(
        counts, [](const auto& test) { return test.second.own > test.second.collected; });
    if (doubled == counts.end()) continue;
    problems.push_back(
        fmt::format("{} ran in several shards, since they disagree on the tests of {} or on which are tied. "
                    "Set `split = false` for that file, and run the shards again",
                    doubled->first, file.label));
  }
  return problems;
}

std::vector<junit::Suite> PieceCheck::lost_tests() const {
  std::vector<junit::Suite> suites;
  for (const auto& [job, file] : files_) {
    junit::Suite suite{.name = file.label};
    for (const auto& [name, count] : file.total()) {
      for (int lost = count.own; lost < count.collected; ++lost)
        suite.cases.push_back(lost_test(name, file.fell_to_skipped_piece(name, count.collected)));
    }
    if (!suite.cases.empty()) suites.push_back(std::move(suite));
  }
  std::ranges::sort(suites, {}, &junit::Suite::name);
  return suites;
}

}  // namespace coord::report
