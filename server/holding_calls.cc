// The calls that hold a session, or shared memory.
#include <utility>

#include "server/holding_call.h"

namespace tensorhold {
namespace {

class SessionCall final : public HoldingCall {
 public:
  using HoldingCall::HoldingCall;

  void open() {
    session_ = backend().engine.open_session();
    v1::OpenSessionResponse response;
    response.set_session(*session_);
    send(response);
  }

 private:
  void release() override { session_.reset(); }

  Session session_;
};

class SharedMemoryCall final : public HoldingCall {
 public:
  using HoldingCall::HoldingCall;

  void open() {
    offload([this, request = take_request<v1::OpenSharedMemoryRequest>()] {
      grant_ =
          backend().shared_memories.open(request.size_bytes(), request.if_spare(), permit().holder);
      v1::OpenSharedMemoryResponse response;
      if (grant_.ticket) response.set_ticket(*grant_.ticket);
      send(response, grant_.ticket != nullptr);
    });
  }

 private:
  void release() override { std::exchange(grant_, {}); }

  SharedMemories::Grant grant_;
};

}  // namespace

void start_session(Opening opening) { start_call<SessionCall>(std::move(opening)); }

void start_shared_memory(Opening opening) { start_call<SharedMemoryCall>(std::move(opening)); }

}  // namespace tensorhold
