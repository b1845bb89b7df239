#include "server/socket_watcher.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <bit>
#include <utility>
#include <vector>

namespace tensorhold {
namespace {

/// What an event comes back with.
struct Key {
  int socket;
  std::uint32_t serial;
};

std::uint32_t bits_of(SocketWatcher::Event event) {
  switch (event) {
    case SocketWatcher::Event::kReadable: return EPOLLIN;
    case SocketWatcher::Event::kWritable: return EPOLLOUT;
    default: return EPOLLRDHUP;
  }
}

void arm(const Descriptor& epoll, int operation, Key key, SocketWatcher::Event event) {
  epoll_event wanted{bits_of(event) | EPOLLONESHOT, {.u64 = std::bit_cast<std::uint64_t>(key)}};
  if (epoll_ctl(epoll.number(), operation, key.socket, &wanted) != 0) {
    fail_with_errno(ErrorCode::kResourceExhausted, "watch a socket");
  }
}

}  // namespace

SocketWatcher::SocketWatcher(std::chrono::milliseconds period)
    : period_(period), epoll_(epoll_create1(EPOLL_CLOEXEC)), wakeup_(eventfd(0, EFD_CLOEXEC)) {
  watch(wakeup_.number(), Event::kReadable, [] {});
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void SocketWatcher::watch(int socket, Event event, Reaction reaction, Time expiry) {
  // The reaction that this replaces goes after the lock, since what it holds may call `forget`.
  const std::scoped_lock lock(mutex_);
  const int operation = watches_.contains(socket) ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  arm(epoll_, operation, {socket, ++last_serial_}, event);
  Watch& watch = watches_[socket];
  watch.serial = last_serial_;
  watch.expiry = expiry;
  watch.reaction.swap(reaction);
}

void SocketWatcher::forget(int socket) {
  decltype(watches_)::node_type forgotten;
  const std::scoped_lock lock(mutex_);
  forgotten = watches_.extract(socket);
  if (forgotten) epoll_ctl(epoll_.number(), EPOLL_CTL_DEL, socket, nullptr);
}

void SocketWatcher::work(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { eventfd_write(wakeup_.number(), 1); });
  std::array<epoll_event, 64> events{};
  const auto timeout = static_cast<int>(period_.count());
  for (Time next_look = Time::clock::now(); !stop.stop_requested();) {
    const int count = epoll_wait(epoll_.number(), events.data(), events.size(), timeout);
    for (int i = 0; i < count; ++i) react(events.at(static_cast<std::size_t>(i)).data.u64);
    if (Time::clock::now() < next_look) continue;
    next_look = Time::clock::now() + period_;
    drop_expired();
  }
}

void SocketWatcher::react(std::uint64_t key) {
  const auto [socket, serial] = std::bit_cast<Key>(key);
  std::unique_lock lock(mutex_);
  const auto found = watches_.find(socket);
  if (found == watches_.end() || found->second.serial != serial) return;
  const Reaction reaction = std::exchange(found->second.reaction, nullptr);
  lock.unlock();
  if (reaction) reaction();
}

void SocketWatcher::drop_expired() {
  const Time now = Time::clock::now();
  std::vector<Reaction> expired;  // They go after the lock.
  const std::scoped_lock lock(mutex_);
  for (auto& [socket, watch] : watches_) {
    if (watch.expiry <= now) expired.push_back(std::exchange(watch.reaction, nullptr));
  }
}

}  // namespace tensorhold
