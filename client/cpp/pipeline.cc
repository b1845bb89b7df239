#include "tensorhold/pipeline.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/names.h"

namespace tensorhold {

/// A request leaves at once, unless a message is on its way; then it shares the next one. A thread
/// takes gRPC's completions.
class Pipeline::Stream : Immovable {
 public:
  explicit Stream(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)),
        stream_(connection_->stub().AsyncPipeline(&context_, &queue_, &sending_)),
        thread_([this] { take_completions(); }) {}

  ~Stream() {
    std::unique_lock lock(mutex_);
    is_closing_ = true;
    flush();
    await(lock, [] { return false; });
  }

  std::future<Response> send(v1::ExecuteRequest request) {
    std::promise<Response> promise;
    std::future<Response> future = promise.get_future();
    std::unique_lock lock(mutex_);
    await(lock, [this] { return unsent_bytes_ < wire::kChunkBytes; });
    if (end_) {
      promise.set_exception(std::make_exception_ptr(end_->within("the pipeline has ended")));
      return future;
    }
    promises_.push_back(std::move(promise));
    unsent_bytes_ += request.ByteSizeLong() + 1;
    unsent_.mutable_requests()->Add(std::move(request));
    flush();
    return future;
  }

 private:
  /// Waits for a condition, or for the end; which it brings about after the client's timeout.
  template <class Condition>
  void await(std::unique_lock<std::mutex>& lock, const Condition& condition) {
    const auto is_over = [&] { return end_ || condition(); };
    const Connection::Timeout timeout = connection_->options().timeout;
    if (timeout && !changed_.wait_for(lock, *timeout, is_over)) {
      has_timed_out_ = true;
      context_.TryCancel();
    }
    changed_.wait(lock, is_over);
  }

  /// Each step's tag is the member that it works on.
  void take_completions() {
    stream_->Read(&received_, &received_);
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      if (tag == &sending_) {
        take_end_of_write(ok);
      } else if (tag == &status_) {
        take_status();
      } else if (ok) {
        take_results();
        stream_->Read(&received_, &received_);
      } else {
        stream_->Finish(&status_, &status_);
      }
    }
  }

  void take_end_of_write(bool ok) {
    const std::scoped_lock lock(mutex_);
    can_write_ = ok && !has_closed_;
    flush();
    changed_.notify_all();
  }

  void take_results() {
    for (const v1::PipelineResult& outcome : received_.results()) {
      std::unique_lock lock(mutex_);
      if (promises_.empty()) return context_.TryCancel();
      std::promise<Response> promise = std::move(promises_.front());
      promises_.pop_front();
      lock.unlock();
      try {
        if (outcome.has_failure()) {
          const auto code = static_cast<grpc::StatusCode>(outcome.failure().code());
          throw wire::decode(grpc::Status(code, outcome.failure().message()));
        }
        promise.set_value(wire::decode(outcome.response()));
      } catch (const std::exception&) {
        promise.set_exception(std::current_exception());
      }
    }
  }

  void take_status() {
    const std::scoped_lock lock(mutex_);
    end_ = status_.ok() ? Error(ErrorCode::kInternal, "the server sent too few replies")
                        : wire::decode(status_);
    if (has_timed_out_) end_.emplace(ErrorCode::kDeadlineExceeded, "the pipeline timed out");
    for (std::promise<Response>& promise : std::exchange(promises_, {})) {
      promise.set_exception(std::make_exception_ptr(*end_));
    }
    queue_.Shutdown();
    changed_.notify_all();
  }

  /// Needs the mutex.
  void flush() {
    if (!can_write_ || end_) return;
    if (!unsent_.requests().empty()) {
      can_write_ = false;
      sending_.Swap(&unsent_);
      unsent_.Clear();
      unsent_bytes_ = 0;
      stream_->Write(sending_, &sending_);
    } else if (is_closing_) {
      can_write_ = false;
      has_closed_ = true;
      stream_->WritesDone(&sending_);
    }
  }

  std::shared_ptr<Connection> connection_;
  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  v1::PipelineRequest sending_;
  v1::PipelineResponse received_;
  grpc::Status status_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::PipelineRequest, v1::PipelineResponse>> stream_;

  std::mutex mutex_;
  std::condition_variable changed_;
  v1::PipelineRequest unsent_;
  std::size_t unsent_bytes_ = 0;
  std::deque<std::promise<Response>> promises_;
  /// The start of the call counts as a write.
  bool can_write_ = false;
  bool is_closing_ = false;
  bool has_closed_ = false;
  bool has_timed_out_ = false;
  std::optional<Error> end_;
  std::jthread thread_;
};

Pipeline::Pipeline(std::shared_ptr<Connection> connection)
    : stream_(std::make_unique<Stream>(std::move(connection))) {}

Pipeline::Pipeline(Pipeline&& other) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&& other) noexcept = default;
Pipeline::~Pipeline() = default;

std::future<Response> Pipeline::execute(const Request& request) const {
  try {
    check_names(request);
  } catch (const Error&) {
    std::promise<Response> refusal;
    refusal.set_exception(std::current_exception());
    return refusal.get_future();
  }
  v1::ExecuteRequest message;
  wire::encode(request, message);
  return stream_->send(std::move(message));
}

std::future<Response> Pipeline::run(std::string op, std::vector<Operand> inputs,
                                    std::vector<Operand> outputs, Attributes attributes,
                                    std::string device) const {
  Request request;
  request.ops.push_back({std::move(op), std::move(inputs), std::move(outputs),
                         std::move(attributes), std::move(device)});
  return execute(request);
}

}  // namespace tensorhold
