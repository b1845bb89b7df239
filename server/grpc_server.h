#pragma once

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <list>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/core/immovable.h"
#include "server/express_server.h"
#include "server/listener.h"
#include "server/raw_service.h"

namespace tensorhold {

/// Serves gRPC's health and reflection services, and perhaps one more, on checked addresses.
class GrpcServer : Immovable {
 public:
  /// `service` and `express` may be null, and must outlive it. The latter sees each connection
  /// first.
  GrpcServer(const std::vector<std::string>& addresses,
             const std::shared_ptr<grpc::ServerCredentials>& credentials, RawService* service,
             ExpressServer* express = nullptr);

  /// Cancels the calls that are left.
  ~GrpcServer();

  /// With the ports that were bound.
  std::vector<std::string> addresses() const;

  void report_not_serving() { not_serving_.request_stop(); }
  void stop_listening() { listeners_.clear(); }

  /// Cancels the calls that are left at the deadline, and waits for their end.
  void shut_down(std::chrono::system_clock::time_point deadline);

 private:
  void start_serving(RawService* service);
  void accept(int listening, Descriptor connection);

  ExpressServer* express_;
  std::stop_source not_serving_;
  std::unique_ptr<RawService> health_;
  // gRPC needs the queue for as long as the server, and the server until the queue is drained.
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Switchboard> switchboard_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::list<Listener> listeners_;
};

}  // namespace tensorhold
