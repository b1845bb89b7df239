#include "server/express_connection.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <iterator>
#include <span>
#include <utility>

namespace tensorhold {

ExpressConnection::ExpressConnection(Commons& commons, Descriptor socket)
    : commons_(commons), presence_(commons.connections, 1), socket_(std::move(socket)) {
  on_closing_.emplace(commons.closing.get_token(), [this] { socket_.hang_up(); });
}

ExpressConnection::~ExpressConnection() { release(); }

Descriptor ExpressConnection::release() {
  on_closing_.reset();
  commons_.watcher.forget(socket_.number());
  return socket_.release();
}

void ExpressConnection::attempt(const Step& step) noexcept {
  try {
    step();
  } catch (const std::exception& exception) {
    spdlog::debug("an express connection has ended: {}", exception.what());
  }
}

void ExpressConnection::offload(Step step) {
  commons_.movers.post([self = shared_from_this(), step = std::move(step)] { attempt(step); });
}

void ExpressConnection::watch(SocketWatcher::Event event, Step step) {
  commons_.watcher.watch(
      socket_.number(), event,
      [self = shared_from_this(), step = std::move(step)] { attempt(step); }, expiry_);
}

void ExpressConnection::when_readable(std::size_t size, Step step) {
  socket_.expect(size);
  watch(SocketWatcher::Event::kReadable, std::move(step));
}

void ExpressConnection::when_writable(Step step) {
  watch(SocketWatcher::Event::kWritable, std::move(step));
}

void ExpressConnection::when_received(std::size_t size,
                                      std::function<void(const std::string&)> step) {
  when_readable(1, [this, size, step = std::move(step)] { receive(size, step); });
}

void ExpressConnection::receive(std::size_t size, std::function<void(const std::string&)> step) {
  const std::size_t had = received_.size();
  received_.resize(size);
  const WritableBytes rest = std::as_writable_bytes(std::span(received_)).subspan(had);
  received_.resize(had + socket_.receive(WritableTape(rest)));
  if (received_.size() < size) return when_received(size, std::move(step));
  step(std::exchange(received_, {}));
}

void ExpressConnection::stop_at_hang_up(std::stop_source stop) {
  commons_.watcher.watch(socket_.number(), SocketWatcher::Event::kHangUp,
                         [stop = std::move(stop)]() mutable { stop.request_stop(); });
}

void ExpressConnection::queue(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  unsent_.push_back({std::as_bytes(std::span(*owner)), std::move(owner)});
}

void ExpressConnection::queue(std::vector<Loan> loans) {
  std::ranges::move(loans, std::back_inserter(unsent_));
}

bool ExpressConnection::flush() {
  ReadableTape tape;
  for (const Loan& loan : unsent_) tape.append(loan.bytes);
  for (std::size_t sent = socket_.send(tape); !unsent_.empty(); unsent_.pop_front()) {
    Bytes& bytes = unsent_.front().bytes;
    if (sent < bytes.size()) {
      bytes = bytes.subspan(sent);
      return false;
    }
    sent -= bytes.size();
  }
  return true;
}

void ExpressConnection::after_flush(const Step& step) {
  if (flush()) return step();
  when_writable([this, step] { offload([this, step] { after_flush(step); }); });
}

}  // namespace tensorhold
