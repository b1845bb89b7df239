#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/worker_pool.h"
#include "engine/runtime/engine.h"
#include "proto/parcel.h"
#include "proto/wire.h"
#include "server/admission.h"
#include "server/exchange.h"
#include "server/metrics.h"
#include "server/shared_memories.h"
#include "server/side_job.h"
#include "server/tickets.h"
#include "server/weight.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

class Snapshots;
struct Clusters;

/// What calls work with. It outlives them all.
struct Backend {
  Engine& engine;
  Metrics& metrics;
  Gate& gate;
  /// For the steps that wait for a device, which pollers must never do.
  WorkerPool& movers;
  /// The same for stripes. They never spin, since the copies need every core.
  WorkerPool& stripe_movers;
  wire::Lender& lender;
  /// Those whose data moves in stripes.
  Tickets<Cargo>& transfers;
  SharedMemories& shared_memories;
  /// Null without a data directory.
  Snapshots* snapshots;
  /// Null without an interface for them.
  Clusters* clusters;
  /// Empty if the server takes no express connections.
  std::string express_id;
  /// Signals that the server is stopping, to the calls that would never end by themselves.
  std::stop_token stopping;

  /// What to end those with.
  Error stop_reason() const { return engine.watchdog().failure().value_or(server_stopping()); }
};

/// What a call starts with.
struct Opening {
  Backend& backend;
  Exchange& exchange;
  Admission admission;
};

using StopCallback = std::stop_callback<std::function<void()>>;

/// Counts and logs a call's end, and returns its status.
grpc::Status conclude(Metrics& metrics, Method method, std::chrono::steady_clock::time_point start,
                      const std::optional<Error>& failure);

/// About the memory that these take.
std::size_t weigh(std::span<const ArrayInfo> arrays);

/// Decodes a request, and gives its id to the caller's prefix.
inline Request decode_for(const Permit& permit, const v1::ExecuteRequest& message) {
  Request request = wire::decode(message);
  permit.confine(request.request_id);
  return request;
}

/// Engine::submit, which throws unless the caller may run the task.
template <class T, class Done>
void submit_for(const Permit& permit, Engine& engine, Task<T> task, Done done) {
  permit.check(task.claims);
  engine.submit(std::move(task), std::move(done));
}

/// One call of the service through gRPC. Its exchange destroys it at any moment after it finishes,
/// so finishing is the last thing that a step does.
class ServerCall : public Reactor {
 public:
  explicit ServerCall(Opening opening) : opening_(std::move(opening)) {}

  Backend& backend() const { return opening_.backend; }
  Exchange& exchange() const { return opening_.exchange; }
  const Permit& permit() const { return *opening_.admission.permit; }

  /// Counts so much memory as the call's, in place of what it had; and the request, which gRPC
  /// keeps. Throws if there is no room.
  void hold_bytes(std::size_t size) {
    opening_.admission.bytes.resize(size + exchange().request().Length());
  }

  /// For a call with one request: parses it if there is room for it, which the call then holds.
  template <class Message>
  void take_request(Message& message) {
    grpc::ByteBuffer bytes = exchange().request();
    hold_bytes(weigh(bytes, *Message::descriptor()));
    wire::parse(bytes, message);
  }

  template <class Message>
  Message take_request() {
    Message message;
    take_request(message);
    return message;
  }

  /// Signals that the client has gone, or that its deadline has passed.
  std::stop_token cancellation() const { return cancellation_.get_token(); }

  void finish(const std::optional<Error>& failure = std::nullopt) {
    exchange().finish(close(failure));
  }

  /// Finishes a call that has one response.
  void respond(const google::protobuf::MessageLite& response) {
    finish_with(wire::serialize(response));
  }

  /// Sends the last message of a stream together with the status.
  void finish_with(const grpc::ByteBuffer& message) {
    close(std::nullopt);
    exchange().finish_with(message);
  }

  /// Runs `step`, and fails the call if it throws.
  template <class Step>
  void attempt(const Step& step) noexcept {
    try {
      step();
    } catch (const std::exception& exception) {
      finish(to_error(exception));
    }
  }

  /// A callback for the engine, which attempts `next` with its result.
  template <class T, class Next>
  auto then(Next next) {
    return [this, next = std::move(next)](std::future<T> result) {
      attempt([&] {
        if constexpr (std::is_void_v<T>) {
          result.get();
          next();
        } else {
          next(result.get());
        }
      });
    };
  }

  /// Hands `task` to the engine if the caller may run it, and then attempts `next` with its result.
  template <class T, class Next>
  void after(Task<T> task, Next next) {
    submit_for(permit(), backend().engine, std::move(task), then<T>(std::move(next)));
  }

  WorkerPool& movers() const {
    return moves_stripe(opening_.admission.method) ? backend().stripe_movers : backend().movers;
  }

  /// Attempts `step` on a thread that may block.
  template <class Step>
  void offload(Step step) {
    movers().post([this, step = std::move(step)] { attempt(step); });
  }

  /// Attempts `step` once a side job has ended, unless that has failed the call.
  template <class Step>
  void after(SideJob& job, Step step) {
    job.then([this, step = std::move(step)](const std::exception_ptr& failure) {
      attempt([&] { failure ? std::rethrow_exception(failure) : step(); });
    });
  }

  /// Signals the cancellation, which may end the call; so it works on a copy.
  void cancel() const { std::stop_source(cancellation_).request_stop(); }

  /// Runs `step` once that has been signalled. Call it within a reaction, which keeps the call
  /// alive.
  void await_cancellation(std::function<void()> step) {
    on_cancellation_.emplace(cancellation(), std::move(step));
  }

  void on_cancel() override { cancel(); }

 protected:
  /// Frees the call's arrays, so that their memory is back by the time the client has the status.
  virtual void release() {}

 private:
  grpc::Status close(const std::optional<Error>& failure) {
    release();
    opening_.admission.leave();
    return conclude(backend().metrics, opening_.admission.method, start_, failure);
  }

  Opening opening_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::stop_source cancellation_;
  std::optional<StopCallback> on_cancellation_;
};

}  // namespace tensorhold
