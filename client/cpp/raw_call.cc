#include "client/cpp/raw_call.h"

#include <string>
#include <utility>

#include "engine/core/fail.h"
#include "proto/wire.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {

Error error_of(const grpc::Status& status, const std::stop_token& stop) {
  if (status.error_code() != grpc::CANCELLED || stop.stop_requested()) return wire::decode(status);
  return {ErrorCode::kUnavailable, "the call was dropped: " + status.error_message()};
}

void check_status(const grpc::Status& status, const std::stop_token& stop) {
  if (!status.ok()) throw error_of(status, stop);
}

void drain(grpc::CompletionQueue& queue) {
  queue.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (queue.Next(&tag, &ok)) {
  }
}

std::unique_ptr<RawStream> open_stream(const std::shared_ptr<grpc::Channel>& channel,
                                       std::string_view method, grpc::ClientContext& context,
                                       grpc::CompletionQueue& queue) {
  context.set_initial_metadata_corked(true);
  const std::string path =
      fmt::format("/{}/{}", v1::TensorholdService::service_full_name(), method);
  std::unique_ptr<RawStream> stream =
      grpc::GenericStub(channel).PrepareCall(&context, path, &queue);
  stream->StartCall(nullptr);  // Being corked, this step has no completion.
  return stream;
}

RawCall::RawCall(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
                 Deadline deadline, const std::stop_token& stop)
    : stop_(stop), on_stop_(stop, [this] { context_.TryCancel(); }) {
  context_.set_deadline(deadline);
  stream_ = open_stream(channel, method, context_, queue_);
}

RawCall::~RawCall() {
  if (!has_status_) context_.TryCancel();
  drain(queue_);
}

bool RawCall::await() {
  void* tag = nullptr;
  bool ok = false;
  if (queue_.AsyncNext(&tag, &ok, wait_limit_) == grpc::CompletionQueue::GOT_EVENT) return ok;
  context_.TryCancel();
  queue_.Next(&tag, &ok);
  fail(ErrorCode::kDeadlineExceeded, "the server did not answer in time");
}

bool RawCall::write(const grpc::ByteBuffer& message, bool is_last) {
  grpc::WriteOptions options;
  if (is_last) options.set_last_message();
  stream_->Write(message, options, this);
  return await();
}

bool RawCall::read(grpc::ByteBuffer& message) {
  if (!has_status_) {
    stream_->Read(&message, this);
    if (await()) return true;
    ask_for_status();
    await();
    has_status_ = true;
  }
  check_status(status_, stop_);
  return false;
}

void RawCall::finish() {
  grpc::ByteBuffer message;
  if (read(message)) fail(ErrorCode::kInternal, "the server sent more than it should");
}

void RawCall::ask_for_status() {
  if (!std::exchange(has_asked_for_status_, true)) stream_->Finish(&status_, this);
}

bool RawCall::has_ended() {
  ask_for_status();
  void* tag = nullptr;
  bool ok = false;
  has_status_ = has_status_ || queue_.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
                                   grpc::CompletionQueue::GOT_EVENT;
  return has_status_;
}

v1::GetServerInfoResponse describe_server(const std::shared_ptr<grpc::Channel>& channel,
                                          Deadline deadline, const std::stop_token& stop) {
  RawCall call(channel, "GetServerInfo", deadline, stop);
  call.write(wire::serialize(v1::GetServerInfoRequest()), true);
  auto info = call.read<v1::GetServerInfoResponse>();
  call.finish();
  return info;
}

}  // namespace tensorhold
