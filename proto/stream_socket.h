#pragma once

#include <cstddef>
#include <utility>

#include "engine/core/descriptor.h"
#include "engine/core/tape.h"

namespace tensorhold::wire {

/// A connected socket, whose calls never block. They throw kUnavailable once the connection has
/// ended. One thread uses it at a time, but any may hang up.
class StreamSocket {
 public:
  explicit StreamSocket(Descriptor socket) : socket_(std::move(socket)) {}

  int number() const { return socket_.number(); }

  // Each moves as much as it can from the start of the tape, and returns how much that was.
  std::size_t receive(const WritableTape& to) const;
  std::size_t send(const ReadableTape& from) const;

  /// Has it count as readable only once it has so many bytes, which must be sure to come; or a good
  /// part of them, if they are many. Waking a thread for each packet would cost more than its copy.
  void expect(std::size_t size);

  /// Ends the connection, and with it every wait for this socket.
  void hang_up() const;

  /// For another owner, who must get it before any call of `expect` for more than a byte.
  Descriptor release() { return std::move(socket_); }

 private:
  Descriptor socket_;
  int low_water_ = 1;
};

}  // namespace tensorhold::wire
