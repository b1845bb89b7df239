#include "client/cpp/pipeline_stream.h"

#include <chrono>
#include <exception>
#include <utility>

#include "engine/core/allowance.h"

namespace tensorhold {
namespace {

using namespace std::chrono_literals;

/// It has always passed.
constexpr Deadline kNoWait{};

/// A small op's reply comes within this, and waking up would add a fifth to its time.
constexpr auto kTimeToSpin = 100us;

bool is_ready(const std::future<Response>& reply) {
  return reply.wait_for(0s) == std::future_status::ready;
}

}  // namespace

PipelineStream::PipelineStream(std::shared_ptr<Connection> connection)
    : connection_(std::move(connection)),
      stream_(connection_->stub().AsyncPipeline(&context_, &queue_, &sending_)) {}

PipelineStream::~PipelineStream() {
  background_.join();
  drain(queue_);
}

template <class Condition>
void PipelineStream::wait_until(Lock& lock, const Condition& condition) {
  const auto is_over = [&] { return end_ || condition(); };
  const Connection::Timeout timeout = connection_->options().timeout;
  if (timeout && !changed_.wait_for(lock, *timeout, is_over))
    give_up({ErrorCode::kDeadlineExceeded, "the pipeline timed out"});
  changed_.wait(lock, is_over);
}

std::future<Response> PipelineStream::send(v1::ExecuteRequest request) {
  std::promise<Response> promise;
  std::future<Response> future = promise.get_future();
  Lock lock(mutex_);
  wait_until(lock, [this] { return unsent_bytes_ < wire::kChunkBytes; });
  if (end_) {
    promise.set_exception(std::make_exception_ptr(end_->within("the pipeline has ended")));
    return future;
  }
  promises_.push_back(std::move(promise));
  unsent_bytes_ += request.ByteSizeLong() + 1;
  unsent_.mutable_requests()->Add(std::move(request));
  flush();
  // A small write has ended by now.
  if (promises_.size() == 1 && !is_polling_) poll(lock, kNoWait);
  if (needs_background()) background_needed_.notify_one();
  return future;
}

bool PipelineStream::await(const std::future<Response>& reply, Deadline deadline) {
  const Deadline spin_until = has_cores_to_spin() ? Deadline::clock::now() + kTimeToSpin : kNoWait;
  Lock lock(mutex_);
  for (bool has_time = true; has_time && !is_ready(reply);) {
    if (is_polling_) {
      changed_.wait_until(lock, deadline);
    } else {
      poll(lock, Deadline::clock::now() < spin_until ? kNoWait : deadline);
    }
    has_time = Deadline::clock::now() < deadline;
  }
  if (needs_background()) background_needed_.notify_one();
  return is_ready(reply);
}

void PipelineStream::close() {
  Lock lock(mutex_);
  is_closing_ = true;
  flush();
  background_needed_.notify_one();
  wait_until(lock, [] { return false; });
}

bool PipelineStream::needs_background() const {
  return !is_polling_ && (is_writing_ || promises_.size() > 1 || is_closing_);
}

void PipelineStream::work_in_background() {
  Lock lock(mutex_);
  while (!end_) {
    if (needs_background()) {
      poll(lock, Deadline::max());
    } else {
      background_needed_.wait(lock);
    }
  }
}

void PipelineStream::poll(Lock& lock, Deadline deadline) {
  void* tag = nullptr;
  bool ok = false;
  is_polling_ = true;
  lock.unlock();
  const bool has_come = queue_.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT;
  lock.lock();
  is_polling_ = false;
  changed_.notify_all();
  if (!has_come) return;

  if (tag == &sending_) {
    is_writing_ = !ok;
  } else if (tag == &status_) {
    take_status();
  } else if (ok) {
    is_reading_ = false;
    take_results();
  } else {
    stream_->Finish(&status_, &status_);
  }
  flush();
}

void PipelineStream::take_results() {
  for (const v1::PipelineResult& outcome : received_.results()) {
    if (promises_.empty())
      return give_up({ErrorCode::kInternal, "the server sent too many replies"});
    try {
      if (outcome.has_failure()) throw wire::decode(outcome.failure());
      promises_.front().set_value(wire::decode(outcome.response()));
    } catch (const std::exception&) {
      promises_.front().set_exception(std::current_exception());
    }
    promises_.pop_front();
  }
}

void PipelineStream::take_status() {
  end_ = reason_to_give_up_.value_or(
      status_.ok() ? Error(ErrorCode::kInternal, "the server sent too few replies")
                   : error_of(status_));
  for (std::promise<Response>& promise : std::exchange(promises_, {})) {
    promise.set_exception(std::make_exception_ptr(*end_));
  }
  background_needed_.notify_one();
}

void PipelineStream::give_up(Error reason) {
  if (!reason_to_give_up_) reason_to_give_up_ = std::move(reason);
  context_.TryCancel();
}

void PipelineStream::flush() {
  if (end_) return;
  if (!is_writing_ && !unsent_.requests().empty()) {
    is_writing_ = true;
    sending_.Swap(&unsent_);
    unsent_.Clear();
    unsent_bytes_ = 0;
    stream_->Write(sending_, &sending_);
  } else if (!is_writing_ && is_closing_ && !std::exchange(has_closed_, true)) {
    is_writing_ = true;
    stream_->WritesDone(&sending_);
  }
  // A read that came before the write would send a window update of its own, and wake the server.
  if ((!promises_.empty() || is_closing_) && !std::exchange(is_reading_, true)) {
    stream_->Read(&received_, &received_);
  }
}

}  // namespace tensorhold
