#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/dialer.h"
#include "client/cpp/express_pool.h"
#include "client/cpp/pulse.h"
#include "client/cpp/raw_call.h"
#include "client/cpp/regions.h"
#include "engine/core/immovable.h"
#include "proto/wire.h"
#include "tensorhold/client.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {

/// One try at a call.
struct Attempt {
  Deadline deadline;
  /// The time since the first attempt that may have written began, or 0 if there was none.
  double age_seconds;
  /// False while this one is sure to have changed nothing.
  bool may_have_written = true;

  /// Completes the id of a write.
  void stamp(v1::RequestId& id) const;
};

/// The channels of a client, its retries, its session and its shared memory. Thread-safe.
class Connection : Immovable {
 public:
  using Stub = v1::TensorholdService::Stub;
  using Timeout = std::optional<std::chrono::milliseconds>;

  Connection(std::string address, const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  Stub& stub() { return stub_; }
  Regions& regions() { return regions_; }
  ExpressPool& express() { return express_; }

  /// For everything but the data of stripes.
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  /// For that data: a connection of its own for each lane below `options().connections`.
  std::shared_ptr<grpc::Channel> lane(std::size_t index);

  /// Repeats an attempt for as long as it throws kUnavailable, and the options allow.
  void persist(const std::function<void(Attempt&)>& run, Timeout timeout = {});

  /// From now on, failures are retried in full.
  void note_contact() { has_reached_server_ = true; }

  /// A call with one message each way. A request that can have an id is given one.
  template <class In, class Out>
  Out call(grpc::Status (Stub::*method)(grpc::ClientContext*, const In&, Out*), In request,
           Timeout timeout = {}) {
    Out response;
    call(method, request, response, timeout);
    return response;
  }

  template <class In, class Out>
  void call(grpc::Status (Stub::*method)(grpc::ClientContext*, const In&, Out*), In& request,
            Out& response, Timeout timeout = {}) {
    const auto run = [&](const Attempt& attempt) {
      if constexpr (requires { request.mutable_request_id(); })
        attempt.stamp(*request.mutable_request_id());
      grpc::ClientContext context;
      context.set_deadline(attempt.deadline);
      check_status((stub_.*method)(&context, request, &response));
    };
    persist(run, timeout);
  }

  /// Opens one, if there is none or it has ended.
  SessionId session();

 private:
  /// Throws unless another attempt may follow `pause`, with which the pauses come to `paused`.
  void check_may_retry(const Error& error, Deadline deadline, std::chrono::milliseconds pause,
                       std::chrono::milliseconds paused) const;

  const std::string address_;
  const ClientOptions options_;
  const Dialer dialer_;
  const std::shared_ptr<grpc::Channel> channel_;
  Stub stub_;
  Regions regions_;
  ExpressPool express_;
  const std::shared_ptr<Pulse> pulse_ = Pulse::share();
  /// Until then, the address is likelier to be wrong than the network to be at fault.
  std::atomic<bool> has_reached_server_ = false;

  std::mutex lanes_mutex_;
  std::vector<std::shared_ptr<grpc::Channel>> lanes_;

  std::mutex session_mutex_;
  std::unique_ptr<RawCall> session_call_;
  SessionId session_ = 0;
};

}  // namespace tensorhold
