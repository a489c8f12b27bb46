#include "coordinator/schedule/pace.hpp"

#include <algorithm>

namespace coord::schedule {
namespace {

constexpr double least_weight = 1e-4;      // No test is free.
constexpr double trust_in_history = 0.05;  // History counts as much as having watched this part of the job.

}  // namespace

void Pace::weigh(const JobRecord& job) {
  const auto collected = std::span(job.cases).subspan(job.collected_from, job.collected_count);
  weights_.assign(job.cases.size(), 0);
  total_weight_ = 0;
  Seconds known_time{};
  std::size_t known_count = 0;
  for (std::size_t i = 0; i < collected.size() && !estimate_.tests.empty(); ++i) {
    const auto found = estimate_.tests.find(collected[i].test.id);
    if (found == estimate_.tests.end()) continue;
    weights_[job.collected_from + i] = static_cast<float>(std::max(found->second.count(), least_weight));
    known_time += found->second;
    ++known_count;
  }
  // History may list only the slow tests, so the others share what is left of the file's time.
  const auto unknown_count = static_cast<double>(std::max<std::size_t>(collected.size() - known_count, 1));
  const double usual =
      estimate_.known ? std::max((estimate_.work - known_time).count() / unknown_count, least_weight) : 1;
  for (float& weight : std::span(weights_).subspan(job.collected_from, job.collected_count)) {
    if (weight == 0) weight = static_cast<float>(usual);
    total_weight_ += weight;
  }
  knows_tests_ = estimate_.known && known_time.count() > total_weight_ / 2;
  estimate_.tests = {};
}

void Pace::observe(TestIndex test, Seconds took) {
  seen_weight_ += weight(test);
  seen_time_ += took;
  ++seen_tests_;
}

double Pace::weight(std::span<const TestIndex> tests) const {
  double sum = 0;
  for (const TestIndex test : tests) sum += weight(test);
  return sum;
}

Seconds Pace::rate(double running_weight, Seconds running_for) const {
  const double prior = estimate_.known ? trust_in_history * total_weight_ : 0;
  const Seconds time = seen_time_ + Seconds(prior);
  const double weight = seen_weight_ + prior;
  const Seconds so_far = weight > 0 ? time / weight : Seconds(0);
  if (running_weight == 0) return so_far;
  return std::max(so_far, (time + running_for) / (weight + running_weight));
}

}  // namespace coord::schedule
