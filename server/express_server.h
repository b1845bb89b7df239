#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/core/descriptor.h"
#include "engine/core/immovable.h"
#include "server/express_connection.h"

namespace tensorhold {

struct Backend;

/// Serves the express connections among those that reach gRPC's ports. Thread-safe.
class ExpressServer : Immovable {
 public:
  explicit ExpressServer(Backend& backend);
  ~ExpressServer() { close(); }

  /// Waits for the first byte of a new connection, and hands it on unless that begins the greeting.
  void take(Descriptor socket, std::function<void(Descriptor)> hand_on);

  /// Hangs up, which cancels the calls that are left, and waits for their end. It must have taken
  /// its last connection.
  void close() const;

 private:
  using Connection = std::shared_ptr<ExpressConnection>;

  void greet(const Connection& connection);
  void await_request(const Connection& connection);
  void take_request(const Connection& connection, const std::string& bytes);

  Backend& backend_;
  ExpressConnection::Commons commons_;
};

}  // namespace tensorhold
