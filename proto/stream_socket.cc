#include "proto/stream_socket.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <span>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"

namespace tensorhold::wire {
namespace {

constexpr std::size_t kMaxLowWater = kMiB;

/// Returns what is left after so many bytes.
std::span<iovec> skip(std::span<iovec> parts, std::size_t size) {
  while (!parts.empty() && parts.front().iov_len <= size) {
    size -= parts.front().iov_len;
    parts = parts.subspan(1);
  }
  if (size > 0) {
    iovec& part = parts.front();
    part = {static_cast<std::byte*>(part.iov_base) + size, part.iov_len - size};
  }
  return parts;
}

/// Repeats a system call until it has moved the tape, or would block.
template <class Byte, class Call>
std::size_t move_some(const Tape<Byte>& tape, const Call& call) {
  std::vector<iovec> parts;
  parts.reserve(tape.runs().size());
  for (const Bytes run : tape.runs()) {
    if (!run.empty()) parts.push_back({const_cast<std::byte*>(run.data()), run.size()});
  }
  std::size_t moved = 0;
  for (std::span<iovec> left = parts; !left.empty();) {
    msghdr message{};
    message.msg_iov = left.data();
    message.msg_iovlen = std::min<std::size_t>(left.size(), IOV_MAX);
    const ssize_t size = call(message);
    if (size == 0) fail(ErrorCode::kUnavailable, "the connection was closed");
    if (size < 0 && errno == EAGAIN) break;
    if (size < 0) fail_with_errno(ErrorCode::kUnavailable, "use the connection");
    moved += static_cast<std::size_t>(size);
    left = skip(left, static_cast<std::size_t>(size));
  }
  return moved;
}

}  // namespace

std::size_t StreamSocket::receive(const WritableTape& to) const {
  return move_some(to, [this](msghdr& parts) { return recvmsg(number(), &parts, MSG_DONTWAIT); });
}

std::size_t StreamSocket::send(const ReadableTape& from) const {
  return move_some(from, [this](const msghdr& parts) {
    return sendmsg(number(), &parts, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

void StreamSocket::expect(std::size_t size) {
  const auto low_water = static_cast<int>(std::min(size, kMaxLowWater));
  if (std::exchange(low_water_, low_water) == low_water) return;
  setsockopt(number(), SOL_SOCKET, SO_RCVLOWAT, &low_water, sizeof low_water);
}

void StreamSocket::hang_up() const { shutdown(number(), SHUT_RDWR); }

}  // namespace tensorhold::wire
