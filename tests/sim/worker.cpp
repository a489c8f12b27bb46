#include "tests/sim/worker.hpp"

#include <algorithm>
#include <csignal>

#include "tests/sim/checks.hpp"

namespace coord::sim {
namespace {

namespace said = runners::event;

Result without_memory(Random& random) {
  return {.outcome = random.chance(0.5) ? Outcome::failed : Outcome::skipped,
          .type = memory_failure,
          .message = "out of memory"};
}

}  // namespace

Worker::Worker(const Story& story, Random& random, Machine& machine, msg::Assign assign, Seconds now)
    : story_(story),
      random_(random),
      machine_(machine),
      assign_(std::move(assign)),
      file_(story.file_of(assign_.launch)),
      state_(assign_, now),
      due_(now + random.time(0.01, 0.5)) {
  if (!assign_.launch.collects()) due_ += file_.tests.front().time;
  machine_.send(msg::Started{assign_.attempt});
  awaited_ = assign_.node_rank == 0 ? assign_.node_count - 1 : 1;
  if (assign_.node_rank > 0) machine_.send(msg::Relay{assign_.attempt});
}

Seconds Worker::wake_at() const { return awaited_ > 0 ? never : std::min(due_, state_.deadline()); }

void Worker::on_relay(const msg::Relay& relay) {
  if ((relay.from == 0) == (assign_.node_rank == 0)) throw Error("a relay went to the wrong node");
  if (awaited_ == 0) return;
  --awaited_;
  if (assign_.node_rank == 0) return;
  machine_.send(msg::Relay{assign_.attempt});
  ending_ = msg::Ending::ran;
}

void Worker::select(Strings tests, Seconds now) {
  state_.on_select(now);
  if (step_ == Step::awaiting_tests) {
    assign_.tests = std::move(tests);
    fix_list(now);
  } else if (step_ == Step::awaiting_more) {
    assign_.tests.resize(position_ + 1);
    assign_.tests.insert(assign_.tests.end(), tests.begin(), tests.end());
    tokens_ = tests.size();
    assign_.may_continue = !tests.empty();
    state_.on_event(said::ListFixed{static_cast<std::uint32_t>(assign_.tests.size())}, now);
    begin_test(now);
  }
  apply_effects(now);
}

void Worker::release(const msg::Release& request, Seconds now) {
  state_.on_release(request);
  apply_effects(now);
}

void Worker::cancel(Seconds now) {
  if (!assign_.launch.collects() || assign_.node_count > 1) {
    awaited_ = 0;
    ending_ = msg::Ending::interrupted;
    return;
  }
  state_.on_cancel(now);
  apply_effects(now);
}

void Worker::advance(Seconds now) {
  if (ending_ || now < wake_at()) return;
  advance_process(now);
  if (!ending_ || assign_.node_count == 1) return;
  awaited_ = assign_.node_count - 1;
  machine_.send(msg::Relay{assign_.attempt});
}

void Worker::advance_process(Seconds now) {
  if (!assign_.launch.collects()) return end_command(now);
  if (now < due_) {
    state_.on_time(now);
  } else if (step_ == Step::import) {
    import(now);
  } else if (step_ == Step::test) {
    end_test(now);
  } else {
    state_.on_exit({.status = status_}, now);
    ending_ = state_.ending();
  }
  apply_effects(now);
}

void Worker::import(Seconds now) {
  const FileTemper temper = file_.temper;
  if (temper == FileTemper::crashes_at_import) return die(SIGSEGV, now);
  if (machine_.lacks_memory(assign_.lease) && random_.chance(0.2)) {
    state_.on_event(said::Reported{file_case(assign_.launch.file), without_memory(random_)}, now);
    return end_session(now);
  }
  if (temper == FileTemper::skipped || temper == FileTemper::bad_import ||
      (temper == FileTemper::flaky_import && random_.chance(0.3))) {
    const Result result = temper == FileTemper::skipped
                              ? Result{.outcome = Outcome::skipped}
                              : error_result(error_type::collection, "no such module");
    state_.on_event(said::Reported{file_case(assign_.launch.file), result}, now);
    return end_session(now);
  }
  said::Collected collected{.digest = assign_.launch.file};
  for (std::size_t index = 0; assign_.scope == msg::Scope::all && index < file_.tests.size(); ++index) {
    const StoryTest& test = file_.tests[index];
    collected.cases.push_back({.id = test.id, .classname = test.classname});
    assign_.tests.push_back(test.id);
  }
  if (!assign_.launch.selection.none_of.empty())
    collected.set_apart = file_.rule_matches ? std::vector{0U} : std::vector<std::uint32_t>{};
  state_.on_event(std::move(collected), now);
  step_ = Step::awaiting_tests;
  due_ = never;
  if (assign_.scope != msg::Scope::ask) fix_list(now);
}

void Worker::fix_list(Seconds now) {
  const auto count = static_cast<std::uint32_t>(assign_.tests.size());
  tokens_ = count > 0 && !assign_.only_first ? count - 1 : 0;
  state_.on_event(said::ListFixed{count}, now);
  count > 0 ? begin_test(now) : end_session(now);
}

void Worker::begin_test(Seconds now) {
  has_next_ = tokens_ > 0;
  if (has_next_) --tokens_;
  const bool has_whole_file = assign_.scope == msg::Scope::all && position_ + 1 == file_.tests.size();
  if (!has_next_ && assign_.may_continue && !has_whole_file) {
    step_ = Step::awaiting_more;
    due_ = never;
    return state_.on_event(said::WantsMore{position_ + 1}, now);
  }
  if (previous_ && *previous_ >= file_.index_of(assign_.tests[position_]))
    throw Error("attempt {} goes back in its file", assign_.attempt);
  state_.on_event(said::TestBegan{position_, await_teardown()}, now);
  const StoryTest& test = file_.tests[file_.index_of(assign_.tests[position_])];
  step_ = Step::test;
  due_ = test.temper == Temper::hangs
             ? never
             : now + test.time / (machine_.gpu_fault(assign_.lease) != nullptr ? 10 : 1);
}

void Worker::end_test(Seconds now) {
  auto result = result_of(file_.index_of(assign_.tests[position_]), now);
  if (!result) return die(SIGSEGV, now);
  const bool has_leaked = file_.temper == FileTemper::leaks && file_.index_of(assign_.tests.front()) == 0;
  if (has_leaked && !has_next_) {
    if (!is_red(result->outcome) && result->type.empty()) result = error_result(teardown_failure, "a leak");
    result->rerun = Rerun::behind_earlier;
  }
  const std::uint32_t position = position_++;
  state_.on_event(said::TestEnded{position, std::move(*result), {}, has_next_ ? await_teardown() : 0}, now);
  has_next_ ? begin_test(now) : end_session(now);
}

std::uint32_t Worker::await_teardown() const {
  return file_.temper == FileTemper::has_fixture || file_.temper == FileTemper::leaks ? position_ : 0;
}

std::optional<Result> Worker::result_of(std::size_t index, Seconds now) {
  const StoryTest& test = file_.tests[index];
  const bool follows_previous = std::exchange(previous_, index) == index - 1;
  if (test.temper == Temper::resets_hive && !assign_.lease.devices.empty()) machine_.reset_gpus();
  if (test.temper == Temper::crashes ||
      (now < story_.weather.calm_from && random_.chance(story_.weather.worker_crashes))) {
    return std::nullopt;
  }
  if (const char* fault = machine_.gpu_fault(assign_.lease))
    return Result{.outcome = Outcome::failed, .duration = test.time / 10, .type = fault};
  if (machine_.lacks_memory(assign_.lease)) return without_memory(random_);
  const bool fails = test.temper == Temper::fails || test.temper == Temper::resets_hive ||
                     (test.temper == Temper::flaky && random_.chance(0.5)) ||
                     (test.temper == Temper::needs_previous && !follows_previous);
  const Outcome otherwise = test.temper == Temper::skips ? Outcome::skipped : Outcome::passed;
  return Result{.outcome = fails ? Outcome::failed : otherwise, .duration = test.time};
}

void Worker::end_session(Seconds now) {
  state_.on_event(said::SessionEnded{}, now);
  const bool dies = file_.temper == FileTemper::dies_at_exit ||
                    (file_.temper == FileTemper::flaky_exit && random_.chance(0.5)) ||
                    (machine_.lacks_memory(assign_.lease) && random_.chance(0.2));
  status_ = ExitStatus{dies ? SIGABRT : 0};
  step_ = Step::exit;
  due_ = now + random_.time(0, random_.chance(0.1) ? 2 : 0.1);
}

void Worker::end_command(Seconds now) {
  std::vector<msg::Reported> reports;
  for (std::size_t index = 0; index < file_.tests.size(); ++index) {
    auto result = result_of(index, now);
    if (!result) {
      reports = {
          {assign_.attempt, file_case(assign_.launch.file), error_result(error_type::crash, "it crashed")}};
      break;
    }
    reports.push_back({assign_.attempt, {.id = file_.tests[index].id}, std::move(*result)});
  }
  for (msg::Reported& report : reports) machine_.send(std::move(report));
  ending_ = msg::Ending::ran;
}

void Worker::die(int signal, Seconds now) {
  status_ = ExitStatus{signal};
  step_ = Step::exit;
  due_ = now;
}

void Worker::apply_effects(Seconds now) {
  const Overloaded apply{[&](msg::ToCoordinator& message) { machine_.send(std::move(message)); },
                         [&](const jobs::SendSignal& signal) {
                           if (signal.number != runners::dump_signal) die(signal.number, now);
                         },
                         [&](jobs::TokensAreBack) {
                           throw Error("attempt {} is told of tokens that it lacks", assign_.attempt);
                         },
                         [&](const jobs::TakeTokens& wanted) {
                           const bool too_few = wanted.all_or_none && tokens_ < wanted.count;
                           const std::uint32_t taken = too_few ? 0 : std::min(tokens_, wanted.count);
                           tokens_ -= taken;
                           state_.on_tokens_taken(taken);
                         }};
  for (auto effects = state_.take_effects(); !effects.empty(); effects = state_.take_effects()) {
    for (jobs::Effect& effect : effects) std::visit(apply, effect);
  }
}

}  // namespace coord::sim
