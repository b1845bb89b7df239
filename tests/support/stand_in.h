#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>

namespace tensorhold::testing {

/// Serves a test's own answers on loopback, in place of a server. The service must outlast it.
class StandIn {
 public:
  explicit StandIn(grpc::Service& service)
      : server_(grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_)
                    .RegisterService(&service)
                    .BuildAndStart()) {}

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

 private:
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace tensorhold::testing
