#pragma once

#include <grpcpp/support/server_callback.h>

#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/worker_pool.h"
#include "engine/runtime/engine.h"
#include "proto/parcel.h"
#include "server/metrics.h"
#include "server/shared_memories.h"
#include "server/tickets.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

/// What calls work with. It outlives them all.
struct Backend {
  Engine& engine;
  Metrics& metrics;
  /// For the steps that wait for a device, which gRPC's threads must never do.
  WorkerPool& movers;
  wire::Lender& lender;
  /// Those whose data moves in stripes.
  Tickets<Cargo>& transfers;
  SharedMemories& shared_memories;
  /// Signals that the server is stopping, to the calls that would never end by themselves.
  std::stop_token stopping;
};

using StopCallback = std::stop_callback<std::function<void()>>;

/// Counts and logs a call's end, and returns its status.
grpc::Status conclude(Metrics& metrics, Method method, std::chrono::steady_clock::time_point start,
                      const std::optional<Error>& failure);

/// Counts the ops of a request that has succeeded, and returns its reply.
v1::ExecuteResponse report(Metrics& metrics, const v1::ExecuteRequest& request,
                           const Response& response);

/// One gRPC call, which deletes itself when gRPC is done with it. That may be at any moment after
/// it finishes, so finishing is the last thing that a step does.
template <class Reactor>
class ServerCall : public Reactor {
 public:
  ServerCall(Backend& backend, Method method) : backend_(backend), method_(method) {}

  Backend& backend() const { return backend_; }

  /// Signals that the client has gone, or that its deadline has passed.
  std::stop_token cancellation() const { return cancellation_.get_token(); }

  void finish(const std::optional<Error>& failure = std::nullopt) {
    release();
    this->Finish(conclude(backend_.metrics, method_, start_, failure));
  }

  /// Sends a last message together with the status.
  template <class Message>
  void finish_with(const Message& message) {
    release();
    this->StartWriteAndFinish(&message, {},
                              conclude(backend_.metrics, method_, start_, std::nullopt));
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

  /// Hands `task` to the engine, and then attempts `next` with its result.
  template <class T, class Next>
  void after(Task<T> task, Next next) {
    backend_.engine.submit(std::move(task), then<T>(std::move(next)));
  }

  /// Attempts `step` on a thread that may block.
  template <class Step>
  void offload(Step step) {
    backend_.movers.post([this, step = std::move(step)] { attempt(step); });
  }

  /// Signals the cancellation, which may end the call; so it works on a copy.
  void cancel() const { std::stop_source(cancellation_).request_stop(); }

  /// Runs `step` once that has been signalled. Call it within a reaction, which keeps the call
  /// alive.
  void await_cancellation(std::function<void()> step) {
    on_cancellation_.emplace(cancellation(), std::move(step));
  }

  void OnCancel() override { cancel(); }
  void OnDone() override { delete this; }

 protected:
  /// Frees the call's arrays, so that their memory is back by the time the client has the status.
  virtual void release() {}

 private:
  Backend& backend_;
  Method method_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::stop_source cancellation_;
  std::optional<StopCallback> on_cancellation_;
};

}  // namespace tensorhold
