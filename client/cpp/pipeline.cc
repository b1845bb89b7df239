#include "tensorhold/pipeline.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "client/cpp/names.h"
#include "client/cpp/pipeline_stream.h"

namespace tensorhold {

Response Pipeline::Future::get() {
  if (const auto stream = stream_.lock()) stream->await(reply_, Deadline::max());
  return reply_.get();
}

bool Pipeline::Future::wait_for(std::chrono::nanoseconds time) const {
  const Deadline now = Deadline::clock::now();
  const auto stream = stream_.lock();
  // A stream answers every request before it goes.
  return !stream || stream->await(reply_, now + std::clamp(time, {}, Deadline::max() - now));
}

Pipeline::Pipeline(std::shared_ptr<Connection> connection)
    : stream_(std::make_shared<PipelineStream>(std::move(connection))) {}

Pipeline::Pipeline(Pipeline&& other) noexcept = default;

Pipeline& Pipeline::operator=(Pipeline&& other) noexcept {
  Pipeline replaced(std::move(other));
  std::swap(stream_, replaced.stream_);
  return *this;
}

Pipeline::~Pipeline() {
  if (stream_) stream_->close();
}

Pipeline::Future Pipeline::execute(const Request& request) const {
  Future future;
  try {
    check_names(request);
  } catch (const Error&) {
    std::promise<Response> refusal;
    refusal.set_exception(std::current_exception());
    future.reply_ = refusal.get_future();
    return future;
  }
  v1::ExecuteRequest message;
  wire::encode(request, message);
  future.reply_ = stream_->send(std::move(message));
  future.stream_ = stream_;
  return future;
}

Pipeline::Future Pipeline::run(std::string op, std::vector<Operand> inputs,
                               std::vector<Operand> outputs, Attributes attributes,
                               std::string device) const {
  Request request;
  request.ops.push_back({std::move(op), std::move(inputs), std::move(outputs),
                         std::move(attributes), std::move(device)});
  return execute(request);
}

}  // namespace tensorhold
