#pragma once

#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/core/immovable.h"
#include "proto/wire.h"
#include "tensorhold/client.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {

/// The channel of a client, its retries and its session. Thread-safe.
class Connection : Immovable {
 public:
  using Stub = v1::TensorholdService::Stub;
  using Timeout = std::optional<std::chrono::milliseconds>;

  /// Makes a call once. Destroying the context cancels one that has not finished. `age_seconds` is
  /// the time since the first attempt began, or 0 for that one.
  using Attempt = std::function<void(grpc::ClientContext& context, double age_seconds)>;

  Connection(std::string address, const ClientOptions& options);
  ~Connection();

  Stub& stub() { return stub_; }

  /// Throws unless the status is OK.
  static void check(const grpc::Status& status);

  /// Repeats an attempt for as long as it throws kUnavailable, and the options allow.
  void persist(const Attempt& attempt, Timeout timeout = {});

  /// A call with one message each way. A request that can have an id is given one.
  template <class In, class Out>
  Out call(grpc::Status (Stub::*method)(grpc::ClientContext*, const In&, Out*), In request,
           Timeout timeout = {}) {
    Out response;
    const auto attempt = [&](grpc::ClientContext& context, [[maybe_unused]] double age_seconds) {
      if constexpr (requires { request.mutable_id(); }) stamp(*request.mutable_id(), age_seconds);
      check((stub_.*method)(&context, request, &response));
    };
    persist(attempt, timeout);
    return response;
  }

  /// Completes the id of an attempt.
  static void stamp(v1::RequestId& id, double age_seconds);

  /// Opens one, if there is none or it has ended.
  SessionId session();

 private:
  class OpenSession;

  const std::string address_;
  const ClientOptions options_;
  Stub stub_;
  /// Until then, the address is likelier to be wrong than the network to be at fault.
  std::atomic<bool> has_reached_server_ = false;
  std::mutex session_mutex_;
  std::unique_ptr<OpenSession> session_;
};

}  // namespace tensorhold
