#include "coordinator/store/history/estimator.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "coordinator/store/history/gpu_use.hpp"

namespace coord::store {
namespace {

bool needs_no_gpu(const Job& job) { return job.needs.gpus == GpuCount::range && job.needs.max_gpus == 0; }

/// Whether `work` is for the tests that the job will run. A long file is not worth dividing for a few of
/// them.
bool stands_for(const JobHistory& history, const Job& job) {
  const Selection& selection = job.launch.selection;
  const bool filtered = !selection.all_of.empty() || selection.any_of;
  return history.selection == selection_of(job) || (history.selection.empty() && !filtered);
}

Estimate estimate_from(JobHistory history, const JobKey& key, const Job& job) {
  Estimate estimate{.work = history.work,
                    .startup = history.startup,
                    .known = history.measured && stands_for(history, job),
                    .order_matters = history.order_matters};
  estimate.imports = std::move(history.imports);
  estimate.tests.reserve(history.tests.size());
  for (TestHistory& test : history.tests) {
    if (!test.present() || !test.expected) continue;
    if (key.file != job.file() && test.id.starts_with(key.file))
      test.id.replace(0, key.file.size(), job.file());
    estimate.tests.emplace(std::move(test.id), *test.expected);
  }
  return estimate;
}

/// Guesses from what a byte of source takes in the files that are known.
class Guesser {
 public:
  void learn(const Job& job, const Estimate& estimate) {
    work_ += estimate.work;
    ++jobs_;
    if (job.file_bytes == 0) return;
    sized_work_ += estimate.work;
    bytes_ += static_cast<double>(job.file_bytes);
  }

  Seconds guess(const Job& job) const {
    constexpr Seconds least{0.01};
    const Seconds typical = jobs_ > 0 ? work_ / jobs_ : Seconds(1);
    if (job.file_bytes == 0 || !job.launch.collects()) return std::max(typical, least);
    const Seconds per_byte = sized_work_.count() > 0 ? sized_work_ / bytes_ : Seconds(1) / 10'000;
    return std::max(per_byte * static_cast<double>(job.file_bytes), least);
  }

 private:
  Seconds work_{};
  int jobs_ = 0;
  Seconds sized_work_{};
  double bytes_ = 0;
};

/// Each job's part of the work of its file. A rule usually sets only a few tests apart.
std::vector<double> shares_of_files(const Plan& plan) {
  constexpr double set_apart = 0.1;
  std::unordered_map<std::string, int> parts;
  for (const Job& job : plan.jobs) {
    if (job.part > 0) ++parts[job.label()];
  }
  std::vector<double> shares(plan.jobs.size(), 1);
  for (std::size_t id = 0; id < shares.size() && !parts.empty(); ++id) {
    const auto found = parts.find(plan.jobs[id].label());
    if (found != parts.end()) shares[id] = plan.jobs[id].part > 0 ? set_apart / found->second : 1 - set_apart;
  }
  return shares;
}

}  // namespace

Estimator::Estimator(const Plan& plan, std::string arch)
    : plan_(plan), arch_(std::move(arch)), found_(plan.jobs.size()), shares_(shares_of_files(plan)) {}

void Estimator::consult(const KeyIndex& keys, const std::function<JobHistory(std::size_t)>& load) {
  std::unordered_map<std::string_view, std::set<std::string_view>> variants_of_file;
  for (const Job& job : plan_.jobs) variants_of_file[job.file()].insert(job.variant);

  for (std::size_t id = 0; id < found_.size(); ++id) {
    std::optional<Estimate>& found = found_[id];
    const Job& job = plan_.jobs[id];
    const auto place = keys.find(job, needs_no_gpu(job) ? "" : arch_);
    if (!place) continue;

    const JobKey& key = keys.at(*place);
    JobHistory history = load(*place);
    for (const std::size_t other : keys.architectures_of(*place)) {
      if (!keys.at(other).arch.empty() && same_job(keys.at(other), job))
        note_gpu_use(id, keys.at(other).arch, other == *place ? history.gpu_use : load(other).gpu_use);
    }
    Estimate estimate = estimate_from(std::move(history), key, job);
    if (!same_job(key, job)) {
      estimate.known = false;
      // A time without a variant may be that of the whole file, as PyTorch's are.
      if (key.variant.empty()) estimate.work /= static_cast<double>(variants_of_file[job.file()].size());
      if (key.part != job.part) estimate.work *= shares_[id];
    }
    const bool order_matters = estimate.order_matters || (found && found->order_matters);
    if (!found || (estimate.known && !found->known)) {
      found = std::move(estimate);
    } else if (found->startup.count() == 0) {
      found->startup = estimate.startup;
    }
    found->order_matters = order_matters;
  }
}

void Estimator::note_gpu_use(std::size_t id, const std::string& arch, std::optional<GpuUse> use) {
  if (use) use = still_valid(std::move(*use), plan_.jobs[id]);
  // The last source is this machine's own history, which has the corrections of the latest runs.
  if (use) gpu_uses_[id][arch] = std::move(*use);
}

void Estimator::consult(const Timings& timings) {
  std::vector<JobKey> keys;
  keys.reserve(timings.files.size());
  for (const FileTiming& file : timings.files) keys.push_back(file.key);
  consult(KeyIndex(std::move(keys), plan_),
          [&](std::size_t place) { return history_of(timings.files[place]); });
}

std::vector<Estimate> Estimator::finish() && {
  Guesser guesser;
  for (std::size_t id = 0; id < found_.size(); ++id) {
    if (const auto& usual = plan_.jobs[id].usual_time; usual && !found_[id])
      found_[id] = Estimate{.work = *usual, .known = true};
    if (found_[id] && found_[id]->known) guesser.learn(plan_.jobs[id], *found_[id]);
  }
  std::vector<Estimate> estimates;
  estimates.reserve(found_.size());
  for (std::size_t id = 0; id < found_.size(); ++id) {
    Estimate estimate = std::move(found_[id]).value_or(Estimate{});
    if (!estimate.known && estimate.work.count() == 0)
      estimate.work = guesser.guess(plan_.jobs[id]) * shares_[id];
    estimate.gpu_use = std::move(gpu_uses_[id]);
    if (const auto& piece = plan_.jobs[id].launch.selection.piece) estimate.work *= piece->fraction();
    estimates.push_back(std::move(estimate));
  }
  return estimates;
}

JobHistory history_of(const FileTiming& timing) {
  JobHistory history{.work = timing.seconds,
                     .measured = true,
                     .startup = timing.startup,
                     .peak_device_bytes = timing.peak_device_bytes,
                     .gpu_use = timing.gpu_use};
  history.order_matters = timing.order_matters;
  history.tests.reserve(timing.tests.size());
  for (const TestTiming& test : timing.tests)
    history.tests.emplace_back(TestHistory{.id = test.id}).add_time(test.seconds);
  return history;
}

}  // namespace coord::store
