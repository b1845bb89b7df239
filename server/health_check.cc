#include "server/health_check.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <chrono>

#include "engine/core/fail.h"

namespace tensorhold {

void check_health(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
  grpc::CompletionQueue queue;
  const grpc::Slice nothing;
  const auto call =
      stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", {&nothing, 1}, &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, &reply);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  if (!status.ok())
    fail(ErrorCode::kUnavailable, "{} does not answer: {}", address, status.error_message());

  // gRPC does not install the messages of this service. This is field 1, with the value SERVING.
  const std::string serving = "\x08\x01";
  grpc::Slice bytes;
  if (!reply.DumpToSingleSlice(&bytes).ok() || std::string(bytes.begin(), bytes.end()) != serving)
    fail(ErrorCode::kUnavailable, "{} says NOT_SERVING", address);
}

}  // namespace tensorhold
