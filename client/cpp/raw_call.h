#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

#include "engine/core/error.h"
#include "engine/core/immovable.h"
#include "proto/parcel.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

using Deadline = std::chrono::system_clock::time_point;

/// For a call that has failed. `stop` is how the client may have cancelled it. Any other
/// cancellation is kUnavailable, since that is how gRPC ends a call that meets a server's stop.
Error error_of(const grpc::Status& status, const std::stop_token& stop = {});

/// Throws that, unless the status is OK.
void check_status(const grpc::Status& status, const std::stop_token& stop = {});

/// Shuts it down, and waits for the steps under way, whose results it drops.
void drain(grpc::CompletionQueue& queue);

using RawStream = grpc::GenericClientAsyncReaderWriter;

/// Prepares a call of one of the service's methods, which begins with its first message.
std::unique_ptr<RawStream> open_stream(const std::shared_ptr<grpc::Channel>& channel,
                                       std::string_view method, grpc::ClientContext& context,
                                       grpc::CompletionQueue& queue);

/// A call of any method, whose messages are bytes. It has no thread: each step blocks its caller,
/// and throws if the call has failed. Destruction cancels a call that has not ended.
class RawCall : Immovable {
 public:
  /// A stop cancels it. The call begins with its first message.
  RawCall(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
          Deadline deadline = Deadline::max(), const std::stop_token& stop = {});
  ~RawCall();

  /// Gives the steps a deadline that the call itself, which is to stay open, does not have.
  void limit_waits(Deadline deadline) { wait_limit_ = deadline; }

  /// False if the server has answered already; `read` then has the answer.
  bool write(const grpc::ByteBuffer& message, bool is_last = false);

  /// False at the end of a call that has succeeded.
  bool read(grpc::ByteBuffer& message);

  /// For a message that must come.
  template <class Message>
  Message read() {
    grpc::ByteBuffer bytes;
    if (!read(bytes)) throw Error(ErrorCode::kInternal, "the server ended a call too soon");
    Message message;
    wire::parse(bytes, message);
    return message;
  }

  /// Waits for the end of a call that has no more messages.
  void finish();

  /// For such a call too. Never blocks.
  bool has_ended();

 private:
  bool await();
  void ask_for_status();

  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  std::unique_ptr<RawStream> stream_;
  std::stop_token stop_;
  std::stop_callback<std::function<void()>> on_stop_;
  Deadline wait_limit_ = Deadline::max();
  grpc::Status status_;
  bool has_asked_for_status_ = false;
  bool has_status_ = false;
};

/// Calls GetServerInfo, once.
v1::GetServerInfoResponse describe_server(const std::shared_ptr<grpc::Channel>& channel,
                                          Deadline deadline, const std::stop_token& stop = {});

}  // namespace tensorhold
