#include "proto/handover.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "engine/core/immovable.h"
#include "engine/core/random_id.h"

namespace tensorhold::wire {
namespace {

constexpr std::string_view kNamePrefix = "tensorhold-";
constexpr timeval kPatience{.tv_sec = 5, .tv_usec = 0};

struct Address {
  sockaddr_un value{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size = sizeof value;

  static Address of(std::string_view name) {
    Address address;
    std::ranges::copy(name, std::begin(address.value.sun_path) + 1);
    address.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
    return address;
  }

  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&value); }
};

/// A datagram of one byte, with room for one file.
struct Envelope : Immovable {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), CMSG_LEN(sizeof(int)), 0};
};

Descriptor open_socket() { return Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

}  // namespace

HandoverDesk::HandoverDesk()
    : name_(std::string(kNamePrefix) + random_id()), socket_(open_socket()) {
  Address address = Address::of(name_);
  if (!socket_ || bind(socket_.number(), address.generic(), address.size) != 0) {
    fail_with_errno(ErrorCode::kUnavailable, "open a socket for shared memory");
  }
}

void HandoverDesk::answer_one(const std::function<Descriptor(const std::string&)>& file_for) const {
  std::array<char, 64> ticket{};
  Address sender;
  const ssize_t size =
      recvfrom(socket_.number(), ticket.data(), ticket.size(), 0, sender.generic(), &sender.size);
  if (size <= 0) return;
  const Descriptor file = file_for({ticket.data(), static_cast<std::size_t>(size)});
  if (!file) return;

  Envelope envelope;
  envelope.message.msg_name = &sender.value;
  envelope.message.msg_namelen = sender.size;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int number = file.number();
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  sendmsg(socket_.number(), &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void HandoverDesk::close() const { shutdown(socket_.number(), SHUT_RD); }

Descriptor connect_to_desk(std::string_view name) {
  // A server must not send its clients to any other socket on their machines.
  if (!name.starts_with(kNamePrefix) || name.size() >= sizeof(sockaddr_un::sun_path)) {
    return Descriptor();
  }
  Descriptor socket = open_socket();
  Address own;
  Address desk = Address::of(name);
  // With only a family, `bind` makes up a name.
  const bool is_ready =
      socket && bind(socket.number(), own.generic(), sizeof(sa_family_t)) == 0 &&
      connect(socket.number(), desk.generic(), desk.size) == 0 &&
      setsockopt(socket.number(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience) == 0 &&
      setsockopt(socket.number(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience) == 0;
  return is_ready ? std::move(socket) : Descriptor();
}

Descriptor fetch_file(const Descriptor& socket, std::string_view ticket) {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(send(socket.number(), ticket.data(), ticket.size(), MSG_NOSIGNAL)) < 0 ||
      TEMP_FAILURE_RETRY(recvmsg(socket.number(), &envelope.message, MSG_CMSG_CLOEXEC)) < 0) {
    return Descriptor();
  }
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  int number = -1;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
  }
  return Descriptor(number);
}

}  // namespace tensorhold::wire
