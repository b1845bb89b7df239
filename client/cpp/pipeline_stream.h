#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "client/cpp/connection.h"

namespace tensorhold {

/// The call behind a Pipeline. A request leaves at once, unless a message is on its way; then it
/// shares the next one. Thread-safe.
///
/// One thread at a time takes gRPC's completions. A lone reply is left to whoever waits for it, and
/// a thread in the background sees to everything that must go on without a caller.
class PipelineStream : Immovable {
 public:
  explicit PipelineStream(std::shared_ptr<Connection> connection);
  ~PipelineStream();

  std::future<Response> send(v1::ExecuteRequest request);

  /// For what `send` returned. False if it is not ready by the deadline.
  bool await(const std::future<Response>& reply, Deadline deadline);

  /// Waits for every reply. It must come before destruction.
  void close();

 private:
  // All of these need the mutex.
  using Lock = std::unique_lock<std::mutex>;

  /// Waits for a condition, or for the end; which it brings about after the client's timeout.
  template <class Condition>
  void wait_until(Lock& lock, const Condition& condition);

  /// Whether a step is under way that nobody may be waiting for.
  bool needs_background() const;
  void work_in_background();

  /// Takes one completion, if any comes in time, and lets go of the mutex until then.
  void poll(Lock& lock, Deadline deadline);
  void take_results();
  void take_status();

  /// Cancels the call, which then ends for this reason.
  void give_up(Error reason);

  /// Starts the write and the read that are due.
  void flush();

  std::shared_ptr<Connection> connection_;
  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  // Each step's tag is the member that it works on.
  v1::PipelineRequest sending_;
  v1::PipelineResponse received_;
  grpc::Status status_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::PipelineRequest, v1::PipelineResponse>> stream_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable background_needed_;
  v1::PipelineRequest unsent_;
  std::size_t unsent_bytes_ = 0;
  std::deque<std::promise<Response>> promises_;
  bool is_polling_ = false;
  /// The start of the call counts as a write, and after one that has failed this stays true.
  bool is_writing_ = true;
  bool is_reading_ = false;
  bool is_closing_ = false;
  bool has_closed_ = false;
  std::optional<Error> reason_to_give_up_;
  std::optional<Error> end_;
  std::jthread background_{[this] { work_in_background(); }};
};

}  // namespace tensorhold
