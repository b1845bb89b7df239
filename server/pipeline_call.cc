#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "proto/parcel.h"
#include "proto/wire.h"
#include "server/calls.h"
#include "server/reading_call.h"
#include "server/stay.h"

namespace tensorhold {
namespace {

/// Past this, requests wait for the client to read. One more reply still fits in a message.
constexpr std::size_t kMaxUnsentBytes = 256 * kKiB;

/// The memory of a message this small serves the next one.
constexpr std::size_t kMaxBytesKept = 16 * kKiB;

/// Runs requests one after another. A reply leaves at once, unless a message is on its way; then it
/// shares the next one.
class PipelineCall final : public ReadingCall {
 public:
  using ReadingCall::ReadingCall;

  void on_written(bool ok) override {
    if (!ok) cancel();
    std::unique_lock lock(mutex_);
    is_writing_ = false;
    const bool has_more = pack();
    const bool can_go_on = !has_more || !waits_for_all_;
    const auto step = can_go_on ? std::exchange(waiting_step_, nullptr) : nullptr;
    lock.unlock();
    if (has_more) exchange().write(sending_);
    if (step) step();
  }

 private:
  void take(grpc::ByteBuffer& message) override {
    try {
      holds_much_ = message.Length() > kMaxBytesKept;
      hold_bytes(weigh(message, *v1::PipelineRequest::descriptor()));
      wire::parse(message, received_);
    } catch (const std::exception& exception) {
      return end(to_error(exception));
    }
    next_ = 0;
    run_next();
  }

  void take_end() override { end(std::nullopt); }
  void take_interruption(const Error& error) override { end(error); }

  /// Until `stay_until`, which only one of the engine's threads may ask for, requests run right
  /// here.
  void run_next(Clock::time_point stay_until = {}) {
    Engine& engine = backend().engine;
    while (next_ < received_.requests_size()) {
      if (cancellation().stop_requested()) return end(std::nullopt);
      start_ = Clock::now();
      v1::PipelineResult outcome;
      try {
        Task<Response> task =
            engine.execute(decode_for(permit(), received_.requests(next_)), cancellation());
        permit().check(task.claims);
        const auto response = start_ < stay_until ? engine.try_run(task) : std::nullopt;
        if (!response) return submit(std::move(task));
        outcome = outcome_of(*response);
      } catch (const std::exception& exception) {
        outcome = outcome_of(to_error(exception));
      }
      if (!reply(std::move(outcome))) return;
    }
    if (holds_much_) received_ = {};
    hold_bytes(0);
    proceed();
  }

  void submit(Task<Response> task) {
    backend().engine.submit(std::move(task), [this](std::future<Response> result) {
      v1::PipelineResult outcome;
      try {
        outcome = outcome_of(result.get());
      } catch (const std::exception& exception) {
        outcome = outcome_of(to_error(exception));
      }
      if (reply(std::move(outcome))) run_next(Clock::now() + kMaxStay);
    });
  }

  v1::PipelineResult outcome_of(const Response& response) const {
    v1::PipelineResult outcome;
    wire::encode(response, *outcome.mutable_response());
    conclude(backend().metrics, Method::kExecute, start_, std::nullopt);
    return outcome;
  }

  v1::PipelineResult outcome_of(const Error& error) const {
    conclude(backend().metrics, Method::kExecute, start_, error);
    v1::PipelineResult outcome;
    *outcome.mutable_failure() = wire::encode_failure(error);
    return outcome;
  }

  /// False if the next request must wait, in which case the end of a write sets it going.
  bool reply(v1::PipelineResult outcome) {
    const bool is_last = ++next_ == received_.requests_size();
    std::unique_lock lock(mutex_);
    unsent_bytes_ += outcome.ByteSizeLong();
    unsent_.mutable_results()->Add(std::move(outcome));
    if (!pack()) {
      if (unsent_bytes_ < kMaxUnsentBytes) return true;
      waiting_step_ = [this] { run_next(); };
      return false;
    }
    lock.unlock();
    // A write takes as long as a small request, so the next of those does not wait for it.
    is_last ? exchange().write(sending_) : offload([this] { exchange().write(sending_); });
    return true;
  }

  /// Finishes once every reply has left.
  void end(std::optional<Error> failure) {
    if (cancellation().stop_requested())
      failure.emplace(ErrorCode::kCancelled, "the pipeline was cancelled");
    std::unique_lock lock(mutex_);
    if (is_writing_) {
      waits_for_all_ = true;
      waiting_step_ = [this, failure] { finish(failure); };
    } else {
      lock.unlock();
      finish(failure);
    }
  }

  /// If no message is on its way, this makes one, which the caller must write. Needs the mutex.
  bool pack() {
    if (is_writing_ || unsent_.results().empty()) return false;
    is_writing_ = true;
    sending_ = wire::serialize(unsent_);
    unsent_.clear_results();
    unsent_bytes_ = 0;
    return true;
  }

  v1::PipelineRequest received_;
  bool holds_much_ = false;
  int next_ = 0;
  Clock::time_point start_;

  std::mutex mutex_;
  v1::PipelineResponse unsent_;
  std::size_t unsent_bytes_ = 0;
  grpc::ByteBuffer sending_;
  bool is_writing_ = false;
  std::function<void()> waiting_step_;
  bool waits_for_all_ = false;

  StopCallback on_stopping_{backend().stopping, [this] { interrupt(backend().stop_reason()); }};
};

}  // namespace

void start_pipeline(Opening opening) { start_call<PipelineCall>(std::move(opening)); }

}  // namespace tensorhold
