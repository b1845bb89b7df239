// How a client gets the file of its shared memory, which gRPC cannot carry: it sends its ticket in
// one datagram, and the file comes back in another. The sockets are in the abstract namespace, so
// they have no path, and another container's cannot be reached.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "engine/core/descriptor.h"

namespace tensorhold::wire {

/// The server's end.
class HandoverDesk {
 public:
  /// Under a name that nobody can guess.
  HandoverDesk();

  const std::string& name() const { return name_; }

  /// Waits for a datagram, and answers with the file of its ticket, if there is one. No client can
  /// make it block beyond that wait.
  void answer_one(const std::function<Descriptor(const std::string& ticket)>& file_for) const;

  /// Ends that wait, now and for good.
  void close() const;

 private:
  std::string name_;
  Descriptor socket_;
};

/// The client's end. It gives no socket if the desk is out of reach.
Descriptor connect_to_desk(std::string_view name);

/// Gives no file if none comes in time.
Descriptor fetch_file(const Descriptor& socket, std::string_view ticket);

}  // namespace tensorhold::wire
