#include "coordinator/schedule/board.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {
namespace {

constexpr std::size_t servers_per_slot = 3;

template <class List>
std::size_t intern(List& known, typename List::value_type value) {
  const auto found = std::ranges::find(known, value);
  if (found != known.end()) return found - known.begin();
  known.push_back(std::move(value));
  return known.size() - 1;
}

Needs settled_needs(Needs needs, bool has_gpus) {
  if (needs.gpus != GpuCount::automatic) return needs;
  needs.gpus = GpuCount::range;
  needs.min_gpus = needs.max_gpus = has_gpus ? 1 : 0;
  return needs;
}

}  // namespace

Board::Board(const RunRecord& run, Sink& sink, std::vector<Estimate> estimates)
    : run(run),
      sink(sink),
      has_gpus(std::ranges::any_of(
          run.nodes, [](const auto& node) { return !node.second.joined.offer.devices.empty(); })),
      next_attempt_(run.next_attempt) {
  estimates.resize(run.jobs.size());
  jobs.reserve(run.jobs.size());
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const JobRecord& record = run.jobs[id];
    const bool splittable = !estimates[id].order_matters && !record.order_matters && record.digest != "";
    jobs.push_back({.pace = Pace(std::move(estimates[id])), .splittable = splittable});
    read_job(id);
    if (record.digest) jobs.back().pace.weigh(record);
    tie(id, record.ties);
  }
}

void Board::read_job(JobId id) {
  const Job& job = run.plan.jobs[id];
  JobState& state = jobs[id];
  state.needs = intern(needs_, settled_needs(job.needs, has_gpus));
  state.server = intern(servers_, {job.launch.python, job.launch.preload, job.launch.env});
  state.splittable &= job.split != Split::no && job.isolate == Isolate::file && job.launch.collects();
}

void Board::tie(JobId job, const std::vector<std::vector<TestIndex>>& groups) {
  std::vector<bool>& tied = jobs[job].tied;
  for (const std::vector<TestIndex>& group : groups) {
    tied.resize(run.jobs[job].cases.size());
    std::fill(tied.begin() + group.front() + 1, tied.begin() + group.back() + 1, true);
    if (group.back() - group.front() + 1 == run.jobs[job].collected_count) jobs[job].splittable = false;
  }
}

std::size_t Board::needs_number(const Piece& piece) {
  if (!piece.alone) return jobs[piece.job].needs;
  Needs needs = needs_of(piece.job);
  needs.exclusive = Exclusive::node;
  // A node with a slot that is stuck can never be emptied.
  return pool.could_fit_later(needs) ? intern(needs_, std::move(needs)) : jobs[piece.job].needs;
}

void Board::enqueue(Piece piece) {
  const std::size_t needs = needs_number(piece);
  JobState& job = jobs[piece.job];
  const Seconds work = piece.giver           ? Seconds(0)
                       : piece.tests.empty() ? job.pace.expected()
                                             : job.pace.rate() * job.pace.weight(piece.tests);
  const bool isolated = run.plan.jobs[piece.job].isolate == Isolate::test && piece.purpose == Purpose::rest;
  const Priority priority{
      .minus_rank = -run.plan.jobs[piece.job].rank,
      .can_wait = piece.purpose == Purpose::first || piece.purpose == Purpose::repeat || isolated,
      .narrow = !is_wide(needs_[needs]),
      .minus_work = -(work + job.pace.startup())};
  ++job.waiting;
  backlog.push(needs, priority, std::move(piece));
}

Piece Board::dequeue(const Backlog::LineKey& line, const Place& place) {
  const auto& warm = warm_servers_[{place.node, place.lease.slot}];
  Piece piece = backlog.pop(
      line, [&](const Piece& candidate) { return std::ranges::count(warm, jobs[candidate.job].server) > 0; });
  --jobs[piece.job].waiting;
  return piece;
}

std::vector<Piece> Board::dequeue_all() {
  std::vector<Piece> pieces = backlog.pop_all();
  for (const Piece& piece : pieces) --jobs[piece.job].waiting;
  return pieces;
}

Attempt& Board::assign(Piece piece, const Place& place, Seconds now, Attempt* leader) {
  const AttemptId id = next_attempt_++;
  Attempt& attempt = attempts[id];
  static_cast<Piece&>(attempt) = std::move(piece);
  JobState& state = jobs[attempt.job];
  attempt.id = id;
  attempt.place = place;
  attempt.needs = leader != nullptr ? leader->needs : needs_number(attempt);
  attempt.since = now;
  attempt.weight_left = state.pace.weight(attempt.tests);
  state.attempts.insert(id);
  if (leader != nullptr) {
    leader->follower = id;
    attempt.leader = leader->id;
  } else {
    pool.take(place, needs_[attempt.needs]);
  }

  auto& warm = warm_servers_[{place.node, place.lease.slot}];
  std::erase(warm, state.server);
  warm.push_front(state.server);
  if (warm.size() > servers_per_slot) warm.pop_back();

  const Job& job = run.plan.jobs[attempt.job];
  const msg::Scope scope = attempt.purpose == Purpose::steal ? msg::Scope::ask
                           : attempt.tests.empty()           ? msg::Scope::all
                                                             : msg::Scope::listed;
  Launch launch = job.launch;
  if (!state.preloads) launch.preload.clear();
  if (attempt.purpose == Purpose::retry) {
    for (const auto& [name, value] : launch.retry_env) launch.env[name] = value;
  }
  sink.emit(assignment_of(attempt));
  sink.assign(
      place.node, attempt.job,
      {.attempt = id,
       .launch = std::move(launch),
       .lease = place.lease,
       .scope = scope,
       .tests = ids_of(attempt),
       .only_first = job.isolate == Isolate::test,
       .sent_ahead = leader != nullptr,
       .partial = scope == msg::Scope::ask || attempt.tests.size() < run.jobs[attempt.job].collected_count,
       .run_scope = job.launch.collects() ? run.plan.scope : RunScope{},
       .identity = identity_of(place, state)});
  return attempt;
}

WorkerIdentity Board::identity_of(const Place& place, const JobState& job) {
  const int number =
      worker_numbers_.try_emplace({place.node, place.lease.slot}, std::ssize(worker_numbers_)).first->second;
  const auto [count, unknown] = worker_counts_.try_emplace(job.needs);
  if (unknown) count->second = pool.capacity(needs_[job.needs]);
  return {.number = number, .count = std::max(count->second, number + 1), .run = run.started.id};
}

void Board::withdraw(Attempt& attempt) {
  if (!std::exchange(attempt.withdrawn, true)) sink.send(attempt.place.node, msg::Cancel{attempt.id});
}

void Board::discard(Attempt& attempt) {
  attempt.role = role::Discard{};
  sink.emit(assignment_of(attempt));
  withdraw(attempt);
}

Attempt Board::remove(AttemptId id) {
  Attempt attempt = std::move(attempts.extract(id).mapped());
  jobs[attempt.job].attempts.erase(id);
  if (Attempt* leader = find(attempt.leader)) {
    leader->follower.reset();
  } else if (Attempt* follower = find(attempt.follower)) {
    follower->leader.reset();
  } else {
    pool.give_back(attempt.place, needs_[attempt.needs]);
  }
  return attempt;
}

void Board::end_if_done(JobId job) {
  if (jobs[job].waiting == 0 && jobs[job].attempts.empty()) sink.emit(event::JobEnded{job});
}

Attempt* Board::find(std::optional<AttemptId> id) {
  const auto found = id ? attempts.find(*id) : attempts.end();
  return found == attempts.end() ? nullptr : &found->second;
}

Strings Board::ids_of(const Piece& piece) const {
  Strings ids;
  ids.reserve(piece.tests.size());
  for (const TestIndex test : piece.tests) ids.push_back(run.jobs[piece.job].cases[test].test.id);
  return ids;
}

}  // namespace coord::schedule
