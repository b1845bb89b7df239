// gRPC with nothing on top: no protobuf, no copies and no work. It is what the wire can give.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "client/cpp/raw_call.h"
#include "engine/core/bytes.h"

namespace tensorhold::bench {

/// Drops what is uploaded, sends `data` to downloads, and echoes the rest.
class RawServer : public grpc::CallbackGenericService {
 public:
  explicit RawServer(Bytes data);

  const std::string& address() const { return address_; }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

  Bytes data_;
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
};

class RawClient {
 public:
  RawClient(const std::string& address, std::size_t connections);

  // Each connection moves an equal part, in messages of 1 MiB.
  void upload(Bytes data) const;
  void download(std::size_t size) const;

  void echo() const;
  void echo_on_stream();

 private:
  /// Calls `move(call, range)` for each part, all at once.
  void share_out(std::string_view method, std::size_t size,
                 const std::function<void(RawCall&, ByteRange)>& move) const;

  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::unique_ptr<RawCall> stream_;
};

}  // namespace tensorhold::bench
