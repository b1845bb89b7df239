#include "server/service.h"

#include <string>
#include <utility>
#include <vector>

#include "engine/core/name.h"
#include "engine/ops/op_table.h"
#include "proto/wire.h"
#include "server/call.h"
#include "server/calls.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {
namespace {

using Context = grpc::CallbackServerContext;
using UnaryCall = ServerCall<grpc::ServerUnaryReactor>;

using Generated = v1::TensorholdService;

/// The generated service, with each of the generated wrappers around it.
template <template <class> class... Wrappers>
struct Wrapped : Generated::Service {};

template <template <class> class First, template <class> class... Rest>
struct Wrapped<First, Rest...> : First<Wrapped<Rest...>> {};

using ServiceBase =
    Wrapped<Generated::WithRawCallbackMethod_Upload, Generated::WithRawCallbackMethod_OpenUpload,
            Generated::WithRawCallbackMethod_Download, Generated::WithRawCallbackMethod_WriteStripe,
            Generated::WithRawCallbackMethod_ReadStripe, Generated::WithRawCallbackMethod_Pipeline,
            Generated::WithCallbackMethod_CopyStripe, Generated::WithCallbackMethod_Execute,
            Generated::WithCallbackMethod_Stat, Generated::WithCallbackMethod_List,
            Generated::WithCallbackMethod_Delete, Generated::WithCallbackMethod_Wait,
            Generated::WithCallbackMethod_OpenSession,
            Generated::WithCallbackMethod_OpenSharedMemory,
            Generated::WithCallbackMethod_GetServerInfo, Generated::WithCallbackMethod_ListOps>;

class Service final : public ServiceBase {
 public:
  explicit Service(Backend& backend) : backend_(backend) {}

  RawReader* Upload(Context* context, grpc::ByteBuffer* response) override {
    return start_upload(backend_, *context, *response);
  }

  RawExchange* OpenUpload(Context* /*context*/) override { return start_open_upload(backend_); }

  RawWriter* Download(Context* /*context*/, const grpc::ByteBuffer* request) override {
    return start_download(backend_, *request);
  }

  RawReader* WriteStripe(Context* /*context*/, grpc::ByteBuffer* response) override {
    return start_write_stripe(backend_, *response);
  }

  RawWriter* ReadStripe(Context* /*context*/, const grpc::ByteBuffer* request) override {
    return start_read_stripe(backend_, *request);
  }

  grpc::ServerUnaryReactor* CopyStripe(Context* /*context*/, const v1::CopyStripeRequest* request,
                                       v1::CopyStripeResponse* /*response*/) override {
    return start_copy_stripe(backend_, *request);
  }

  RawExchange* Pipeline(Context* /*context*/) override { return start_pipeline(backend_); }

  grpc::ServerUnaryReactor* Execute(Context* /*context*/, const v1::ExecuteRequest* request,
                                    v1::ExecuteResponse* response) override {
    return start(Method::kExecute, [&](UnaryCall& call) {
      call.after(backend_.engine.execute(wire::decode(*request), call.cancellation()),
                 [&call, request, response](const Response& result) {
                   *response = report(call.backend().metrics, *request, result);
                   call.finish();
                 });
    });
  }

  grpc::ServerUnaryReactor* Delete(Context* /*context*/, const v1::DeleteRequest* request,
                                   v1::DeleteResponse* response) override {
    return start(Method::kDelete, [&](UnaryCall& call) {
      call.after(backend_.engine.remove(wire::decode(*request), call.cancellation()),
                 [&call, response](std::size_t count) {
                   response->set_deleted_count(count);
                   call.finish();
                 });
    });
  }

  grpc::ServerUnaryReactor* Stat(Context* /*context*/, const v1::StatRequest* request,
                                 v1::StatResponse* response) override {
    return answer(Method::kStat, [&] {
      if (is_group(request->name())) {
        *response->mutable_group() = wire::encode(backend_.engine.stat_group(request->name()));
      } else {
        *response->mutable_array() = wire::encode(backend_.engine.stat(request->name()));
      }
    });
  }

  grpc::ServerWriteReactor<v1::ListResponse>* List(Context* /*context*/,
                                                   const v1::ListRequest* request) override {
    return start_list(backend_, *request);
  }

  grpc::ServerUnaryReactor* Wait(Context* /*context*/, const v1::WaitRequest* request,
                                 v1::WaitResponse* response) override {
    return start_wait(backend_, *request, *response);
  }

  grpc::ServerWriteReactor<v1::OpenSessionResponse>* OpenSession(
      Context* /*context*/, const v1::OpenSessionRequest* /*request*/) override {
    return start_session(backend_);
  }

  grpc::ServerWriteReactor<v1::OpenSharedMemoryResponse>* OpenSharedMemory(
      Context* /*context*/, const v1::OpenSharedMemoryRequest* request) override {
    return start_shared_memory(backend_, *request);
  }

  grpc::ServerUnaryReactor* GetServerInfo(Context* /*context*/,
                                          const v1::GetServerInfoRequest* /*request*/,
                                          v1::GetServerInfoResponse* response) override {
    return answer(Method::kGetServerInfo, [&] {
      *response = wire::encode(backend_.engine.describe());
      response->set_shared_memory_socket(backend_.shared_memories.socket_name());
    });
  }

  grpc::ServerUnaryReactor* ListOps(Context* /*context*/, const v1::ListOpsRequest* /*request*/,
                                    v1::ListOpsResponse* response) override {
    return answer(Method::kListOps, [&] {
      for (const OpDefinition& op : op_table()) *response->add_ops() = wire::encode(op.info);
    });
  }

 private:
  /// Starts a call with `first_step`, which sees to it that the call finishes.
  template <class Step>
  grpc::ServerUnaryReactor* start(Method method, const Step& first_step) {
    auto* call = new UnaryCall(backend_, method);
    call->attempt([&] { first_step(*call); });
    return call;
  }

  /// For calls that wait for nothing.
  template <class Fill>
  grpc::ServerUnaryReactor* answer(Method method, const Fill& fill_response) {
    return start(method, [&](UnaryCall& call) {
      fill_response();
      call.finish();
    });
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_service(Backend& backend) {
  return std::make_unique<Service>(backend);
}

const char* service_name() { return v1::TensorholdService::service_full_name(); }

}  // namespace tensorhold
