#include "coordinator/store/history/key_index.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_set>

namespace coord::store {
namespace {

using Stems = std::unordered_set<std::string>;

std::string stem_of(std::string_view file) {
  if (file.ends_with(".py")) file.remove_suffix(3);
  return std::string(file);
}

/// Each leading run of folders without which one of `longer` is one of `shorter`, as often as that holds.
Strings surplus_folders(const Stems& longer, const Stems& shorter) {
  Strings folders;
  for (const std::string& stem : longer) {
    for (auto slash = stem.find('/'); slash != std::string::npos; slash = stem.find('/', slash + 1)) {
      if (shorter.contains(stem.substr(slash + 1))) folders.push_back(stem.substr(0, slash + 1));
    }
  }
  return folders;
}

}  // namespace

KeyIndex::KeyIndex(std::vector<JobKey> keys, const Plan& plan) : keys_(std::move(keys)) {
  for (std::size_t place = 0; place < keys_.size(); ++place)
    by_stem_[stem_of(keys_[place].file)].push_back(place);
  offset_ = likeliest_offset(plan);
}

KeyIndex::Offset KeyIndex::likeliest_offset(const Plan& plan) const {
  Stems lone_keys;
  Stems lone_jobs;
  for (const auto& [stem, places] : by_stem_) lone_keys.insert(stem);
  for (const Job& job : plan.jobs) {
    std::string stem = stem_of(job.file());
    lone_keys.erase(stem);
    if (!by_stem_.contains(stem)) lone_jobs.insert(std::move(stem));
  }
  std::map<Offset, int> votes;
  for (const std::string& folder : surplus_folders(lone_keys, lone_jobs)) ++votes[{.in_keys = folder}];
  for (const std::string& folder : surplus_folders(lone_jobs, lone_keys)) ++votes[{.in_plan = folder}];
  const auto winner = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  return winner == votes.end() ? Offset{} : winner->first;
}

std::optional<std::size_t> KeyIndex::find(const Job& job, const std::string& arch) const {
  const std::string stem = stem_of(job.file());
  auto found = by_stem_.find(stem);
  if (found == by_stem_.end() && stem.starts_with(offset_.in_plan))
    found = by_stem_.find(offset_.in_keys + stem.substr(offset_.in_plan.size()));
  if (found == by_stem_.end()) return std::nullopt;
  return *std::ranges::max_element(found->second, {}, [&](std::size_t place) {
    const JobKey& key = keys_[place];
    return std::tuple(same_job(key, job), key.part == job.part, key.arch == arch);
  });
}

std::vector<std::size_t> KeyIndex::architectures_of(std::size_t place) const {
  const JobKey& key = keys_[place];
  std::vector<std::size_t> places = by_stem_.at(stem_of(key.file));
  std::erase_if(places, [&](std::size_t other) {
    return keys_[other].variant != key.variant || keys_[other].part != key.part;
  });
  return places;
}

}  // namespace coord::store
