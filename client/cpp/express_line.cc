#include "client/cpp/express_line.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <limits>
#include <span>
#include <utility>

#include "engine/core/fail.h"
#include "proto/endpoints.h"
#include "proto/express.h"
#include "proto/keepalive.h"
#include "proto/wire.h"

namespace tensorhold {
namespace {

/// Each try at a socket first lists the runs that it may move.
constexpr std::size_t kMaxBytesPerTry = 4 * kMiB;

/// The answer about a stripe is at most a failure's message.
constexpr std::size_t kMaxResponseBytes = kMiB;

/// Gives no socket if that fails at once.
Descriptor start_connecting(wire::Endpoint endpoint) {
  Descriptor made(socket(endpoint.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(made.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Unix sockets lack it.
  wire::keep_alive(made);
  const bool has_started =
      connect(made.number(), endpoint.get(), endpoint.size) == 0 || errno == EINPROGRESS;
  return has_started ? std::move(made) : Descriptor();
}

ReadableTape tape_of(std::string_view text) { return ReadableTape(std::as_bytes(std::span(text))); }

WritableTape room_in(std::string& text) {
  return WritableTape(std::as_writable_bytes(std::span(text)));
}

}  // namespace

ExpressLine::ExpressLine(Descriptor socket, std::string authorization)
    : socket_(std::move(socket)), authorization_(std::move(authorization)) {}

std::optional<ExpressLine> ExpressLine::dial(const std::string& address,
                                             const std::string& server_id,
                                             const std::string& authorization, Deadline deadline,
                                             const std::stop_token& stop) {
  for (const wire::Endpoint& endpoint : wire::resolve(address)) {
    ExpressLine line(start_connecting(endpoint), authorization);
    line.deadline_ = deadline;
    std::string answer(server_id.size(), '\0');
    try {
      const std::stop_callback on_stop(stop, [&] { line.hang_up(); });
      line.send(tape_of(wire::kExpressGreeting));
      line.receive(room_in(answer));
    } catch (const Error&) {
      continue;
    }
    if (answer == server_id) return line;
  }
  return std::nullopt;
}

void ExpressLine::write_stripe(const v1::Stripe& stripe, const ReadableTape& data,
                               Deadline deadline) {
  deadline_ = deadline;
  v1::ExpressRequest request;
  *request.mutable_write_stripe() = stripe;
  send_request(request);
  send(data);
  receive_response();
}

void ExpressLine::read_stripe(const v1::Stripe& stripe, const WritableTape& data,
                              Deadline deadline) {
  deadline_ = deadline;
  v1::ExpressRequest request;
  *request.mutable_read_stripe() = stripe;
  send_request(request);
  receive_response();
  receive(data);
  receive_response();
}

bool ExpressLine::is_open() const {
  pollfd watched{socket_.number(), POLLIN, 0};
  return poll(&watched, 1, 0) == 0;
}

void ExpressLine::send_request(v1::ExpressRequest& request) {
  request.set_authorization(authorization_);
  send(tape_of(wire::frame(request)));
}

void ExpressLine::receive_response() {
  wire::FrameSize size = 0;
  receive(WritableTape(std::as_writable_bytes(std::span(&size, 1))));
  if (size > kMaxResponseBytes) fail(ErrorCode::kInternal, "the server sent more than it should");
  std::string bytes(size, '\0');
  receive(room_in(bytes));
  v1::ExpressResponse response;
  if (!response.ParseFromString(bytes)) fail(ErrorCode::kInternal, "a response is malformed");
  if (response.has_failure()) throw wire::decode(response.failure());
}

void ExpressLine::send(const ReadableTape& data) {
  for (std::size_t at = 0; at < data.size();) {
    const ByteRange tried{at, std::min(data.size() - at, kMaxBytesPerTry)};
    at += socket_.send(data.cut(tried));
    if (at < data.size()) await(POLLOUT);
  }
}

void ExpressLine::receive(const WritableTape& data) {
  for (std::size_t at = 0; at < data.size();) {
    socket_.expect(data.size() - at);
    await(POLLIN);
    at += socket_.receive(data.cut({at, std::min(data.size() - at, kMaxBytesPerTry)}));
  }
}

/// It may return early.
void ExpressLine::await(short event) const {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::system_clock::now());
  if (left.count() <= 0) fail(ErrorCode::kDeadlineExceeded, "the server did not answer in time");
  pollfd watched{socket_.number(), event, 0};
  poll(&watched, 1,
       static_cast<int>(std::min<std::int64_t>(left.count(), std::numeric_limits<int>::max())));
}

}  // namespace tensorhold
