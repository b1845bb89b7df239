#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "server/call.h"
#include "server/express_connection.h"

namespace tensorhold {

/// One call on an express connection. It is admitted, checked and counted like the call of the same
/// name that comes through gRPC. It lasts while a step holds it; and if it goes unconcluded, its
/// connection has ended.
class ExpressCall : public std::enable_shared_from_this<ExpressCall>, Immovable {
 public:
  struct Opening {
    Backend& backend;
    std::shared_ptr<ExpressConnection> connection;
    v1::ExpressRequest request;
    /// What the connection does after the response.
    ExpressConnection::Step sequel;
  };

  ExpressCall(Opening opening, Method method) : opening_(std::move(opening)), method_(method) {}
  virtual ~ExpressCall();

  /// Its first step, on the watcher's thread. The last one is `respond`.
  virtual void open() = 0;

 protected:
  Backend& backend() const { return opening_.backend; }
  ExpressConnection& connection() const { return *opening_.connection; }
  const v1::ExpressRequest& request() const { return opening_.request; }

  const Permit& admit();

  /// The same, for a call whose request has a serialised message, which this then parses.
  const Permit& admit(const std::string& serialized, google::protobuf::Message& message);

  /// Signals that the client has hung up, from now until the response.
  std::stop_token watch_for_cancellation() const;

  /// Makes a method a step, which keeps the call alive.
  template <class Call>
  ExpressConnection::Step step(void (Call::*method)()) {
    return [self = std::static_pointer_cast<Call>(shared_from_this()), method] {
      (self.get()->*method)();
    };
  }

  /// The same, for the watcher to pass on to a mover.
  template <class Call>
  ExpressConnection::Step offloaded(void (Call::*method)()) {
    return [this, next = step(method)] { connection().offload(next); };
  }

  /// Runs `work`, and concludes the call if it throws. Returns whether it has succeeded.
  template <class Work>
  bool attempt(const Work& work) {
    try {
      work();
      return true;
    } catch (const std::exception& exception) {
      conclude(to_error(exception));
      return false;
    }
  }

  /// Settles the response, and lets go of all that the call holds.
  void conclude(const v1::ExpressResponse& response);
  bool is_concluded() const { return is_concluded_; }

  /// Sends the response, which must be settled.
  void respond();

  /// Frees the call's arrays, so that their memory is back by the time the client has the response.
  virtual void release() {}

 private:
  void conclude(const Error& failure);

  Opening opening_;
  const Method method_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::unique_ptr<Admission> admission_;
  bool is_concluded_ = false;
  /// Framed.
  std::string response_;
};

/// False if the request has no call that this server knows.
bool start_express_call(ExpressCall::Opening opening);

}  // namespace tensorhold
