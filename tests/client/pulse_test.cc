#include <arpa/inet.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <deque>
#include <ranges>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "client/cpp/connection.h"
#include "engine/core/descriptor.h"

namespace tensorhold::testing {
namespace {

using namespace std::literals;

// Frames of HTTP/2: a length, a type, flags, a stream and a payload.
constexpr auto kSettings = "\0\0\0\4\0\0\0\0\0"sv;
constexpr auto kPing = "\0\0\10\6\0\0\0\0\0anybody?"sv;
constexpr auto kPingAnswer = "\0\0\10\6\1\0\0\0\0anybody?"sv;

void say(const Descriptor& peer, std::string_view bytes) {
  ASSERT_EQ(send(peer.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
}

bool hears(const Descriptor& peer, std::string_view bytes) {
  std::string heard;
  while (heard.find(bytes) == std::string::npos) {
    std::array<char, 1024> buffer{};
    const ssize_t size = recv(peer.number(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return false;
    heard.append(buffer.data(), size);
  }
  return true;
}

// A real server pings only after 30 seconds, and in this process its pollers would answer.
TEST(Pulse, IdleClientsAllAnswerPings) {
  const Descriptor listening(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  const timeval patience{30, 0};
  setsockopt(listening.number(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ASSERT_EQ(bind(listening.number(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(getsockname(listening.number(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  ASSERT_EQ(listen(listening.number(), 1), 0);

  std::deque<Connection> connections;
  std::deque<RawCall> sessions;
  std::vector<Descriptor> peers;
  while (peers.size() < 40) {
    connections.emplace_back(fmt::format("127.0.0.1:{}", ntohs(address.sin_port)), ClientOptions());
    RawCall& session = sessions.emplace_back(connections.back().channel(), "OpenSession");
    const std::jthread opening([&] { session.write(wire::serialize(v1::OpenSessionRequest())); });
    say(peers.emplace_back(accept(listening.number(), nullptr, nullptr)), kSettings);
    ASSERT_TRUE(hears(peers.back(), "/OpenSession"));
  }
  // Against the order in which they are read, so that the first answer heard is the last due.
  for (const Descriptor& peer : std::views::reverse(peers)) say(peer, kPing);
  for (const Descriptor& peer : peers) ASSERT_TRUE(hears(peer, kPingAnswer));
}

}  // namespace
}  // namespace tensorhold::testing
