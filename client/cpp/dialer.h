#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <chrono>
#include <memory>
#include <string>

#include "tensorhold/client.h"

namespace tensorhold {

/// Opens a client's channels, with its TLS and its token. Thread-safe.
class Dialer {
 public:
  /// Reads the files now, and refuses bad ones. A channel that has failed tries to connect at least
  /// once in each `longest_pause`.
  Dialer(std::string address, const ClientOptions& options,
         std::chrono::milliseconds longest_pause);

  /// It has a connection of its own.
  std::shared_ptr<grpc::Channel> open_channel() const;

  /// Adds what a failure to connect may mean, since gRPC says only that the socket closed.
  Error explain(const Error& error) const;

 private:
  std::string address_;
  std::string token_;
  bool uses_tls_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
  grpc::ChannelArguments arguments_;
};

}  // namespace tensorhold
