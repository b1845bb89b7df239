#include "server/exchange.h"

#include <grpc/grpc.h>

#include "engine/core/byte_size.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMinBulkBytes = 256 * kKiB;

}  // namespace

void Switchboard::await_last_exchange() const {
  for (std::uint32_t left = exchanges; left > 0; left = exchanges) exchanges.wait(left);
}

void Exchange::await(const Source& source) {
  auto* next = new Exchange(source);
  ++source.switchboard.exchanges;
  next->context_.AsyncNotifyWhenDone(&next->ended_);
  source.ask(next->context_, next->request_, next->stream_, &next->arrived_);
}

void Exchange::take_arrival(bool ok) {
  // gRPC says nothing more of a call that never came.
  if (!ok) return destroy();
  note_size(request_);
  source_.open(*this);
  await(source_);
  pass_on_cancellation();
}

void Exchange::pass_on_cancellation() {
  if (has_opened_or_ended_.exchange(true) && context_.IsCancelled()) reactor_->on_cancel();
  end_step();
}

void Exchange::read(grpc::ByteBuffer& message) {
  ++steps_;
  reading_ = &message;
  stream_.Read(&message, &was_read_);
}

void Exchange::take_read(bool ok) {
  if (ok) {
    note_size(*reading_);
  } else if (grpc_call_failed_before_recv_message(context_.c_call()) != 0) {
    is_broken_ = true;
  }
  reactor_->on_read(ok);
  end_step();
}

void Exchange::write(const grpc::ByteBuffer& message) {
  ++steps_;
  note_size(message);
  stream_.Write(message, &was_written_);
}

void Exchange::write_headers() {
  ++steps_;
  stream_.SendInitialMetadata(&was_written_);
}

void Exchange::take_written(bool ok) {
  reactor_->on_written(ok);
  end_step();
}

void Exchange::finish(const grpc::Status& status) { stream_.Finish(status, &finished_); }

void Exchange::finish_with(const grpc::ByteBuffer& message) {
  note_size(message);
  stream_.WriteAndFinish(message, {}, grpc::Status::OK, &finished_);
}

void Exchange::note_size(const grpc::ByteBuffer& message) const {
  if (message.Length() >= kMinBulkBytes) expect_bulk();
}

void Exchange::end_step() {
  if (--steps_ == 0) destroy();
}

void Exchange::destroy() {
  // This is on a poller, which ends before the count does.
  std::atomic<std::uint32_t>& exchanges = source_.switchboard.exchanges;
  delete this;
  if (--exchanges == 0) exchanges.notify_all();
}

}  // namespace tensorhold
