#include "agent/runners/worker_protocol.hpp"

#include <algorithm>

#include "agent/runners/json_fields.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

constexpr json_fields::Kinds<WorkerEvent> worker_event_kinds{
    "Collected",      "ListFixed", "TestBegan", "TestEnded",     "Reported", "Warning",
    "Imported",       "Listed",    "Refused",   "SessionEnded",  "Tied",     "Unshared",
    "SharedTeardown", "Failing",   "WantsMore", "OtherTestBegan"};

void bound_text(std::string& text) {
  if (text.size() > limits::result_text_bytes) {
    text = valid_utf8(head_and_tail(text, limits::result_text_bytes));
  }
}

void bound_result(Result& result) {
  for (std::string* text : {&result.type, &result.message, &result.text, &result.out, &result.err}) {
    bound_text(*text);
  }
  for (Property& property : result.properties) {
    bound_text(property.name);
    bound_text(property.value);
  }
}

void bound_case(TestCase& test) {
  json_fields::expect(!test.id.empty(), "a test id");
  if (test.id.size() > limits::id_bytes) throw LongId(test.id);
  bound_text(test.classname);
  bound_text(test.name);
}

}  // namespace

LongId::LongId(std::string_view id)
    : Error("the id of the test {}... is longer than {}; give it a shorter name",
            valid_utf8(id.substr(0, 100)), format_bytes(limits::id_bytes)) {}

void LineBuffer::feed(std::string_view bytes) {
  bytes_.erase(0, start_);
  searched_ -= start_;
  start_ = 0;
  bytes_.append(bytes);
}

std::optional<std::string> LineBuffer::next() {
  const std::size_t end = bytes_.find('\n', searched_);
  searched_ = std::min(end, bytes_.size());
  json_fields::expect(searched_ - start_ <= limits::message_bytes, "a shorter line");
  if (end == std::string::npos) return std::nullopt;
  std::string line = bytes_.substr(start_, end - start_);
  start_ = searched_ = end + 1;
  return line;
}

std::string encode(const WorkerRequest& request) { return json_fields::to_line(json_fields::write(request)); }

std::string encode(const WorkerSelect& select) { return json_fields::to_line(json_fields::write(select)); }

std::string encode(const WorkerEvent& event) {
  const auto value = std::visit([](const auto& chosen) { return json_fields::write(chosen); }, event);
  return json_fields::to_line(json_fields::Json::array({worker_event_kinds.at(event.index()), value}));
}

WorkerRequest decode_request(std::string_view line) { return json_fields::decode<WorkerRequest>(line); }

WorkerSelect decode_select(std::string_view line) { return json_fields::decode<WorkerSelect>(line); }

WorkerEvent decode_event(std::string_view line) {
  auto decoded = json_fields::decode_variant<WorkerEvent>(line, worker_event_kinds);
  std::visit(Overloaded{
                 [](event::Collected& collected) { std::ranges::for_each(collected.cases, bound_case); },
                 [](event::TestEnded& ended) {
                   bound_result(ended.result);
                   std::ranges::for_each(ended.earlier, bound_result);
                 },
                 [](event::Reported& reported) {
                   bound_case(reported.test);
                   bound_result(reported.result);
                 },
                 [](event::Failing& failing) { bound_result(failing.result); },
                 [](event::Warning& warning) { bound_text(warning.text); },
                 [](event::Unshared& unshared) { bound_text(unshared.reason); },
                 [](event::Refused& refused) {
                   bound_text(refused.reason);
                   bound_text(refused.output);
                 },
                 [](const auto&) {},
             },
             decoded);
  return decoded;
}

}  // namespace coord::runners
