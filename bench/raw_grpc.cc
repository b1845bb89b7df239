#include "bench/raw_grpc.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cstring>
#include <future>

#include "engine/core/divide_up.h"
#include "engine/core/fail.h"

namespace tensorhold::bench {
namespace {

constexpr std::size_t kMessageBytes = kMiB;

/// The bytes must last for good.
grpc::ByteBuffer borrow(Bytes bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size(), grpc::Slice::STATIC_SLICE);
  return {&slice, 1};
}

Bytes message_at(Bytes data, std::size_t offset) {
  return data.subspan(offset, std::min(kMessageBytes, data.size() - offset));
}

/// About the size of a request for one op.
grpc::ByteBuffer small_message() {
  static constexpr std::array<std::byte, 64> kBytes{};
  return borrow(kBytes);
}

class Reactor : public grpc::ServerGenericBidiReactor {
 public:
  Reactor(std::string method, Bytes data) : method_(std::move(method)), unsent_(data) {
    StartRead(&message_);
  }

  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    if (method_.ends_with("/Upload")) return StartRead(&message_);
    if (method_.ends_with("/Echo")) return StartWriteAndFinish(&message_, {}, grpc::Status::OK);
    if (method_.ends_with("/Stream")) return StartWrite(&message_);
    ByteRange range;
    grpc::Slice request;
    if (!message_.DumpToSingleSlice(&request).ok() || request.size() != sizeof range) {
      return Finish(grpc::Status::CANCELLED);
    }
    std::memcpy(&range, request.begin(), sizeof range);
    if (!range.lies_within(unsent_.size())) return Finish(grpc::Status::CANCELLED);
    unsent_ = unsent_.subspan(range.offset, range.size);
    OnWriteDone(true);
  }

  void OnWriteDone(bool ok) override {
    if (ok && method_.ends_with("/Stream")) return StartRead(&message_);
    if (!ok || unsent_.empty()) return Finish(grpc::Status::OK);
    message_ = borrow(message_at(unsent_, 0));
    unsent_ = unsent_.subspan(message_.Length());
    StartWrite(&message_);
  }

  void OnDone() override { delete this; }

 private:
  std::string method_;
  Bytes unsent_;
  grpc::ByteBuffer message_;
};

}  // namespace

RawServer::RawServer(Bytes data) : data_(data) {
  int port = 0;
  server_ = grpc::ServerBuilder()
                .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                .RegisterCallbackGenericService(this)
                .BuildAndStart();
  address_ = fmt::format("127.0.0.1:{}", port);
}

grpc::ServerGenericBidiReactor* RawServer::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  return new Reactor(context->method(), data_);
}

RawClient::RawClient(const std::string& address, std::size_t connections) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  while (channels_.size() < connections) {
    channels_.push_back(
        grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  }
}

void RawClient::share_out(std::string_view method, std::size_t size,
                          const std::function<void(RawCall&, ByteRange)>& move) const {
  const std::size_t part = std::max(divide_up(size, channels_.size()), kMessageBytes);
  std::vector<std::future<void>> parts;
  for (std::size_t i = 0; i * part < size; ++i) {
    parts.push_back(std::async(i == 0 ? std::launch::deferred : std::launch::async, [&, i] {
      RawCall call(channels_[i], method);
      move(call, {i * part, std::min(part, size - (i * part))});
      call.finish();
    }));
  }
  for (std::future<void>& done : parts) done.get();
}

void RawClient::upload(Bytes data) const {
  share_out("Upload", data.size(), [&](RawCall& call, ByteRange range) {
    const Bytes part = data.subspan(range.offset, range.size);
    for (std::size_t at = 0; at < part.size(); at += kMessageBytes) {
      call.write(borrow(message_at(part, at)), at + kMessageBytes >= part.size());
    }
  });
}

void RawClient::download(std::size_t size) const {
  share_out("Download", size, [](RawCall& call, ByteRange range) {
    const grpc::Slice request(&range, sizeof range);
    call.write({&request, 1}, true);
    std::size_t received = 0;
    for (grpc::ByteBuffer message; call.read(message);) received += message.Length();
    if (received != range.size) reject("{} of {} bytes arrived", received, range.size);
  });
}

void RawClient::echo() const {
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call = grpc::GenericStub(channels_.front())
                        .PrepareUnaryCall(&context, "/raw/Echo", small_message(), &queue);
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  check_status(status);
}

void RawClient::echo_on_stream() {
  if (!stream_) stream_ = std::make_unique<RawCall>(channels_.front(), "Stream");
  grpc::ByteBuffer reply;
  if (!stream_->write(small_message()) || !stream_->read(reply)) reject("the echo has ended");
}

}  // namespace tensorhold::bench
