#include "agent/jobs/ranks/local_ranks.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "agent/jobs/artifacts.hpp"
#include "common/base/error.hpp"

namespace coord::jobs::ranks {
namespace {

/// On a crowded machine, a rank may be long in getting to its signal.
constexpr Seconds time_for_stacks{3};
constexpr Seconds stacks_period{0.1};
constexpr std::size_t last_output_bytes = std::size_t{16} << 10U;

Fd listen_at(const fs::path& path) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path)
    throw Error("{} is too long for a socket; give the agent a shorter TMPDIR", path.string());
  path.native().copy(address.sun_path, sizeof address.sun_path);
  if (!socket || ::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw Error("cannot listen at {}: {}", path.string(), errno_text());
  }
  return socket;
}

pid_t process_behind(const Fd& channel) {
  ucred peer{};
  socklen_t size = sizeof peer;
  ::getsockopt(channel.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

Environment environment_of(pid_t pid) {
  Environment env;
  for (const std::string& entry :
       split(try_read_file(fmt::format("/proc/{}/environ", pid)).value_or(""), '\0')) {
    if (const auto sign = entry.find('='); sign != std::string::npos)
      env.emplace(entry.substr(0, sign), entry.substr(sign + 1));
  }
  return env;
}

}  // namespace

LocalRanks::LocalRanks(AttemptPoller& poller, const SlotContext& slot_context, const msg::Assign& assign,
                       const JobContext& job_context, Strings command, runners::WorkerRequest request)
    : poller_(poller),
      slot_context_(slot_context),
      assign_(assign),
      job_context_(job_context),
      request_(std::move(request)),
      started_(poller.now()) {
  if (assign.launch.collects()) {
    listener_ = listen_at(socket_in(slot_context.folder()));
  } else {
    ends_by_ = started_ + assign.launch.timeouts.test;
  }
  process::Spawn spawn = job_context.spawn(std::move(command));
  spawn.fds = {{STDOUT_FILENO, poller.log_fd()}, {STDERR_FILENO, poller.log_fd()}};
  pid_ = poller.supervisor().spawn(std::move(spawn));
}

void LocalRanks::wait(Seconds deadline) {
  std::vector<pollfd> fds{{.fd = listener_.get(), .events = POLLIN}};
  for (const Rank& rank : ranks_) {
    const auto events = static_cast<short>(rank.unsent.empty() ? POLLIN : POLLIN | POLLOUT);
    fds.insert(fds.end(),
               {{.fd = rank.channel.get(), .events = events}, {.fd = rank.log_pipe.get(), .events = POLLIN}});
  }
  poller_.wait(std::min({deadline, ends_by_, escalation_ ? escalation_->deadline() : next_look_}), fds);
  for (std::uint32_t place = 0; place < ranks_.size(); ++place) {
    const short events = fds[1 + 2 * place].revents;
    if (fds[2 + 2 * place].revents != 0) read_log(ranks_[place]);
    if ((events & POLLOUT) != 0) write(ranks_[place], "");
    if ((events & ~POLLOUT) != 0) read_channel(place);
  }
  if (fds[0].revents != 0) {
    while (Fd channel{::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)})
      accept_rank(std::move(channel));
  }
  if (!status_) status_ = poller_.supervisor().take_exit(pid_);
  if (!status_ && poller_.now() >= ends_by_) {
    timed_out_ = true;
    stop(false);
  }
  advance_stop();
}

void LocalRanks::accept_rank(Fd channel) {
  const auto place = static_cast<int>(ranks_.size());
  const bool has_peers = assign_.node_count > 1;
  const pid_t pid = process_behind(channel);
  RankIdentity identity = identify_rank(environment_of(pid), job_context_.start.env);
  // A wrapper that has become its worker starts no other.
  if (pid == pid_) identity = {.number = identity.number, .size = 1};
  const int number = identity.number.value_or(pid == pid_ ? assign_.node_rank : place);

  Rank& rank = ranks_.emplace_back();
  rank.pid = pid;
  rank.channel = std::move(channel);
  rank.folder = slot_context_.folder() / fmt::format("rank-{}", place);
  rank.source =
      (has_peers ? fmt::format("node-{}.", assign_.node_rank) : "") + fmt::format("rank-{}", number);
  make_folders(rank.folder);
  runners::WorkerRequest request = request_;
  request.folder = rank.folder;
  request.rank = place;
  // Under a tool, the only process writes where the tool expects it to.
  if (has_peers || (identity.number && pid != pid_)) {
    const fs::path pipe = rank.folder / runners::rank_log_file;
    if (::mkfifo(pipe.c_str(), 0600) == 0)
      rank.log_pipe = Fd(::open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (!rank.log_pipe) throw Error("cannot make the pipe {}: {}", pipe.string(), errno_text());
  }
  write(rank, runners::encode(request));
  news_.emplace_back(news::Joined{
      fmt::format("rank {}{}", number, has_peers ? " on " + slot_context_.run().node : ""), identity});
}

void LocalRanks::write(Rank& rank, std::string_view line) {
  rank.unsent += line;
  const ssize_t sent = ::send(rank.channel.get(), rank.unsent.data(), rank.unsent.size(), MSG_NOSIGNAL);
  if (sent >= 0 || errno != EAGAIN) rank.unsent.erase(0, sent >= 0 ? sent : std::string::npos);
}

bool LocalRanks::read_channel(std::uint32_t place) {
  Rank& rank = ranks_[place];
  if (!rank.channel) return false;
  std::string bytes;
  ReadStatus status = read_some(rank.channel.get(), bytes);
  rank.lines.feed(bytes);
  try {
    while (auto line = rank.lines.next()) news_.emplace_back(news::Said{place, std::move(*line)});
  } catch (const Error&) {
    status = ReadStatus::closed;
  }
  if (status == ReadStatus::closed) {
    rank.channel.close();
    news_.emplace_back(news::Left{place});
  }
  return status == ReadStatus::data;
}

bool LocalRanks::read_log(Rank& rank) {
  std::string bytes;
  if (!rank.log_pipe || read_some(rank.log_pipe.get(), bytes) != ReadStatus::data) return false;
  poller_.send_output(rank.log.add(bytes), rank.source);
  return true;
}

void LocalRanks::obey(const Order& order) {
  if (const auto* stop_order = std::get_if<order::Stop>(&order)) return stop(stop_order->with_stacks);
  for (Rank& rank : ranks_) write(rank, runners::proceed_line);
}

void LocalRanks::stop(bool with_stacks) {
  if (status_ || std::exchange(stopped_, true)) return;
  ends_by_ = never;
  const bool has_stacks = with_stacks && assign_.launch.collects() && !is_native(assign_.launch.runner);
  for (const Rank& rank : ranks_) {
    if (has_stacks && rank.channel && rank.pid > 1) ::kill(rank.pid, runners::dump_signal);
  }
  stacks_due_ = poller_.now() + (has_stacks ? time_for_stacks : Seconds(0));
  next_look_ = poller_.now();
  advance_stop();
}

void LocalRanks::advance_stop() {
  const Seconds now = poller_.now();
  if (!escalation_ && now >= next_look_) {
    std::uintmax_t bytes = 0;
    bool all_have_begun = true;
    for (const Rank& rank : ranks_) {
      std::error_code missing;
      const std::uintmax_t size = fs::file_size(rank.folder / runners::stacks_file, missing);
      bytes += missing ? 0 : size;
      all_have_begun = all_have_begun && (!rank.channel || (!missing && size > 0));
    }
    const bool are_written = std::exchange(stack_bytes_, bytes) == bytes && all_have_begun;
    next_look_ = now + stacks_period;
    if (!are_written && now < stacks_due_) return;
    // SIGINT comes next, and makes pytest put away what the test has printed.
    for (Rank& rank : ranks_) {
      rank.at_stop = evidence_of(rank);
      ::shutdown(rank.channel.get(), SHUT_WR);
    }
    escalation_.emplace(now, Escalation::Stacks::skip);
  }
  const auto signal = escalation_ && !status_ ? escalation_->advance(now) : std::nullopt;
  if (!signal) return;
  process::signal_group(pid_, *signal);
  // Launchers give each rank a process group of its own, and some are slow to pass a signal on.
  for (const Rank& rank : ranks_) {
    if (rank.channel && rank.pid > 1 && ::getpgid(rank.pid) != pid_) process::signal_group(rank.pid, *signal);
  }
}

RankEvidence LocalRanks::evidence_of(const Rank& rank) {
  return {
      .stacks = file_excerpt(rank.folder / runners::stacks_file),
      .out = file_excerpt(rank.folder / runners::stdout_file) + valid_utf8(rank.log.last(last_output_bytes)),
      .err = file_excerpt(rank.folder / runners::stderr_file)};
}

void LocalRanks::finish() {
  // A process that SIGKILL has not ended may write for ever.
  constexpr int most_reads = 1024;
  poller_.drain_log();
  news::Ended ended{.node = slot_context_.run().node,
                    .output = valid_utf8(poller_.log().last(last_output_bytes)),
                    .reports = command_reports()};
  if (status_ && !stopped_) ended.status = status_->raw;
  for (std::uint32_t place = 0; place < ranks_.size(); ++place) {
    Rank& rank = ranks_[place];
    for (int reads = 0; reads < most_reads && (read_channel(place) || read_log(rank));) ++reads;
    if (rank.channel) news_.emplace_back(news::Left{place});
    poller_.send_output(rank.log.rest(), rank.source);
    ended.ranks.push_back(rank.at_stop ? *rank.at_stop : evidence_of(rank));
    if (!request_.coverage) continue;
    send_file(poller_, rank.folder / runners::coverage_file,
              {.attempt = assign_.attempt,
               .kind = msg::FileKind::coverage,
               .path = fmt::format("{}-{}-{}", runners::coverage_file, assign_.node_rank, place)});
  }
  news_.emplace_back(std::move(ended));
}

std::vector<msg::Reported> LocalRanks::command_reports() const {
  if (assign_.launch.collects() || (stopped_ && !timed_out_)) return {};
  const runners::CommandEnd end{.status = timed_out_ ? std::nullopt : status_,
                                .duration = std::min(poller_.now() - started_, assign_.launch.timeouts.test),
                                .output = poller_.log().excerpt()};
  return runners::judge_command(assign_, end, slot_context_.junit(),
                                slot_context_.run().setup.keep_all_output);
}

}  // namespace coord::jobs::ranks
