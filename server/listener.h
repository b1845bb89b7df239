#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "engine/core/descriptor.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// Accepts the connections to one address. It hangs up on those that would take the process's last
/// descriptors, which snapshots need. gRPC's own listener takes them all; and before
/// release 1.53.2, it then stops accepting for good.
class Listener : Immovable {
 public:
  using Accept = std::function<void(const Descriptor& listening, Descriptor connection)>;

  /// Binds a checked address.
  explicit Listener(const std::string& address);
  ~Listener();

  /// With the port that was bound.
  const std::string& address() const { return address_; }

  /// From now on, `accept` gets each connection, on the listener's thread.
  void start(Accept accept);

 private:
  void work(const std::stop_token& stop, const Accept& accept) const;

  std::string address_;
  /// A host's name may stand for several addresses.
  std::vector<Descriptor> sockets_;
  Descriptor wakeup_;
  std::jthread thread_;
};

/// Lets the process open as many files as its hard limit does. The usual soft limit of 1024 would
/// serve a hundred clients.
void raise_descriptor_limit();

}  // namespace tensorhold
