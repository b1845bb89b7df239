#include "server/express_server.h"

#include <sys/socket.h>

#include <chrono>
#include <cstring>
#include <limits>
#include <thread>
#include <utility>

#include "proto/express.h"
#include "server/express_call.h"

namespace tensorhold {
namespace {

/// As long as gRPC gives its own handshake.
constexpr std::chrono::seconds kTimeToGreet{120};

bool begins_greeting(const wire::StreamSocket& socket) {
  char first = 0;
  return recv(socket.number(), &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 &&
         first == wire::kExpressGreeting.front();
}

/// Nothing follows this, so the connection closes.
void refuse(ExpressConnection& connection, const std::string& cause) {
  v1::ExpressResponse response;
  *response.mutable_failure() = wire::encode_failure({ErrorCode::kInvalidArgument, cause});
  connection.queue(wire::frame(response));
  connection.flush();
}

}  // namespace

ExpressServer::ExpressServer(Backend& backend)
    : backend_(backend),
      commons_{backend.stripe_movers,
               {},
               Quota("express connections", std::numeric_limits<std::size_t>::max()),
               SocketWatcher()} {}

void ExpressServer::take(Descriptor socket, std::function<void(Descriptor)> hand_on) {
  ExpressConnection::attempt([&] {
    const auto connection = std::make_shared<ExpressConnection>(commons_, std::move(socket));
    connection->limit_waits(std::chrono::steady_clock::now() + kTimeToGreet);
    connection->when_readable(1, [this, connection, hand_on] {
      begins_greeting(connection->socket()) ? greet(connection) : hand_on(connection->release());
    });
  });
}

void ExpressServer::greet(const Connection& connection) {
  connection->receive(wire::kExpressGreeting.size(), [this, connection](const std::string& text) {
    if (text != wire::kExpressGreeting) return;
    connection->limit_waits(SocketWatcher::Time::max());
    connection->queue(backend_.express_id);
    connection->after_flush([this, connection] { await_request(connection); });
  });
}

void ExpressServer::await_request(const Connection& connection) {
  connection->when_received(sizeof(wire::FrameSize), [this, connection](const std::string& head) {
    wire::FrameSize size = 0;
    std::memcpy(&size, head.data(), sizeof size);
    if (size > wire::kMaxExpressRequestBytes) {
      return refuse(*connection, fmt::format("a request has {} bytes, and the limit is {}", size,
                                             wire::kMaxExpressRequestBytes));
    }
    connection->receive(
        size, [this, connection](const std::string& bytes) { take_request(connection, bytes); });
  });
}

void ExpressServer::take_request(const Connection& connection, const std::string& bytes) {
  ExpressCall::Opening opening{
      backend_, connection, {}, [this, connection] { await_request(connection); }};
  if (!opening.request.ParseFromString(bytes)) return refuse(*connection, "a request is malformed");
  if (!start_express_call(std::move(opening))) {
    refuse(*connection, "a request has no call that this server knows");
  }
}

void ExpressServer::close() const {
  std::stop_source(commons_.closing).request_stop();
  while (commons_.connections.taken() > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace tensorhold
