#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "agent/runners/python_worker.hpp"
#include "agent/runners/worker_protocol.hpp"
#include "common/base/error.hpp"

namespace {

template <class Decode>
bool accepts(Decode decode, std::string_view line) {
  try {
    decode(line);
    return true;
  } catch (const coord::Error&) {
    return false;
  }
}

}  // namespace

/// Whatever a test writes to its worker's socket is either refused or an event that can be sent on.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace coord::runners;
  const std::string bytes(data, data + size);
  LineBuffer lines;
  for (const std::string& half : {bytes.substr(0, size / 2), bytes.substr(size / 2) + '\n'}) {
    lines.feed(half);
    while (const auto line = lines.next()) {
      accepts(decode_server_event, *line);
      accepts(decode_python_facts, *line);
      if (accepts(decode_event, *line)) {
        coord::ensure(accepts(decode_event, encode(decode_event(*line))), "an event survives encoding");
      }
    }
  }
  return 0;
}
