#include "coordinator/store/journal/journal.hpp"

#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include "common/wire/packing.hpp"
#include "coordinator/store/journal/frames.hpp"
#include "coordinator/store/journal/syncer.hpp"

namespace coord::store {
namespace {

[[noreturn]] void refuse_to_write(const fs::path& journal, int error) {
  errno = error;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw Error("cannot write the journal {}: {}. What it holds is safe: {}, then run `coord resume`",
              journal.string(), errno_text(), full ? "free some space" : "mend that");
}

/// Passes every event but `RunEnded` to `take`, and returns the end that was not resumed from.
template <class Take>
std::optional<event::RunEnded> replay(FrameReader& frames, const Take& take) {
  std::optional<event::RunEnded> end;
  while (const auto payload = frames.next()) {
    auto event = wire::unpack<Event>(*payload);
    if (auto* ended = std::get_if<event::RunEnded>(&event)) {
      end = std::move(*ended);
    } else {
      if (std::holds_alternative<event::RunResumed>(event)) end.reset();
      take(std::move(event));
    }
  }
  return end;
}

}  // namespace

Journal::Journal(fs::path path)
    : path_(std::move(path)), fd_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
  if (!fd_) throw Error("cannot write the journal {}: {}", path_.string(), errno_text());
  FrameReader frames(path_);
  while (frames.next()) continue;
  size_ = frames.good_bytes();
  if (fs::file_size(path_) > size_ && !cut_back()) refuse_to_write(path_, errno);
  if (size_ == 0) buffer_ = journal_heading();
  syncer_ = std::make_unique<Syncer>(fd_.get());
}

Journal::~Journal() = default;

void Journal::append(const Event& event) {
  if (std::holds_alternative<event::TestBegan>(event)) return;
  payload_.clear();
  wire::pack_into(payload_, event);
  append_frame(buffer_, payload_);
}

void Journal::flush() {
  if (buffer_.empty()) return;
  if (const int error = syncer_->take_error(); error != 0) refuse_to_write(path_, error);
  if (torn_ && !cut_back()) refuse_to_write(path_, errno);
  if (!write_all(fd_.get(), buffer_)) {
    const int error = errno;
    cut_back();
    refuse_to_write(path_, error);
  }
  size_ += buffer_.size();
  buffer_.clear();
  syncer_->mark_written();
}

bool Journal::cut_back() {
  torn_ = ::ftruncate(fd_.get(), static_cast<off_t>(size_)) != 0;
  return !torn_;
}

RunRecord read_run(const fs::path& journal, Ending ending) {
  FrameReader frames(journal);
  RunRecord run;
  std::optional<event::RunEnded> end;
  try {
    end = replay(frames, [&](Event event) { run.apply(std::move(event)); });
  } catch (const Error& error) {
    throw Error("cannot replay {} up to byte {}: {}. If a newer coord wrote it, use that one",
                journal.string(), frames.good_bytes(), error.what());
  }
  if (run.started.id.empty()) throw Error("{} holds no run: it ended before it began", journal.string());
  if (frames.damaged()) {
    run.apply(event::Warning{.text = fmt::format("{} is damaged at byte {}; what follows there is left out",
                                                 journal.string(), frames.good_bytes())});
  }
  if (end && ending == Ending::apply) run.apply(std::move(*end));
  return run;
}

bool is_unfinished(const fs::path& journal) {
  FrameReader frames(journal);
  bool began = false;
  bool planned = false;
  bool abandoned_tests = false;
  const auto end = replay(frames, [&](const Event& event) {
    began = true;
    planned = planned || std::holds_alternative<event::Planned>(event);
    if (std::holds_alternative<event::RunResumed>(event)) abandoned_tests = false;
    if (const auto* ended = std::get_if<event::TestEnded>(&event))
      abandoned_tests = abandoned_tests || (!ended->attempt && ended->result.type == error_type::not_run);
  });
  if (!began || !end) return began;
  // A mistake that shows after planning is one of the machines that the run was resumed on.
  if (end->stop == event::Stop::misconfigured) return planned;
  return end->stop == event::Stop::finished ? abandoned_tests : end->stop != event::Stop::failure_limit;
}

}  // namespace coord::store
