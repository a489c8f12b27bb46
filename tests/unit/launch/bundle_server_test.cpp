#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include "coordinator/launch/kubernetes/agent_bundle.hpp"

namespace coord::launch {
namespace {

class BundleServerTest : public testing::Test {
 protected:
  Fd client_that_says(std::string_view words) const {
    Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(server.port()), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    EXPECT_TRUE(write_all(socket.get(), words));
    return socket;
  }

  static std::string all_from(const Fd& socket) {
    std::string bytes;
    while (read_some(socket.get(), bytes) == ReadStatus::data) continue;
    return bytes;
  }

  /// Larger than the buffers of a connection.
  const std::string bundle = std::string(std::size_t{16} << 20U, 'b') + "end";
  const BundleServer server{bundle, {.host = "127.0.0.1", .port = 0}};
};

TEST_F(BundleServerTest, SendsNothingForAWrongToken) {
  EXPECT_EQ(all_from(client_that_says(std::string(server.token().size(), '0') + "\n")), "");
}

TEST_F(BundleServerTest, SlowClientsHoldNoOtherUp) {
  std::vector<Fd> not_reading(12);
  for (Fd& client : not_reading) client = client_that_says(server.token() + "\n");
  std::vector<Fd> hesitating(300);
  for (Fd& client : hesitating) client = client_that_says(server.token().substr(0, 1));

  EXPECT_TRUE(all_from(client_that_says(server.token() + "\n")) == bundle);
  // It has not waited for them to be given up on.
  ASSERT_TRUE(write_all(hesitating.back().get(), server.token().substr(1) + "\n"));
  EXPECT_TRUE(all_from(hesitating.back()) == bundle);
  EXPECT_TRUE(all_from(not_reading.front()) == bundle);
}

}  // namespace
}  // namespace coord::launch
