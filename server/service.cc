#include "server/service.h"

#include <exception>
#include <utility>

#include "server/calls.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {
namespace {

using Context = grpc::CallbackServerContext;
using Buffer = grpc::ByteBuffer;
using Generated = v1::TensorholdService;

/// The generated service, with each of the generated wrappers around it.
template <template <class> class... Wrappers>
struct Wrapped : Generated::Service {};

template <template <class> class First, template <class> class... Rest>
struct Wrapped<First, Rest...> : First<Wrapped<Rest...>> {};

using ServiceBase = Wrapped<
    Generated::WithRawCallbackMethod_Put, Generated::WithRawCallbackMethod_OpenPut,
    Generated::WithRawCallbackMethod_Get, Generated::WithRawCallbackMethod_WriteStripe,
    Generated::WithRawCallbackMethod_ReadStripe, Generated::WithRawCallbackMethod_CopyStripe,
    Generated::WithRawCallbackMethod_Execute, Generated::WithRawCallbackMethod_Pipeline,
    Generated::WithRawCallbackMethod_Delete, Generated::WithRawCallbackMethod_Stat,
    Generated::WithRawCallbackMethod_List, Generated::WithRawCallbackMethod_Wait,
    Generated::WithRawCallbackMethod_OpenSession, Generated::WithRawCallbackMethod_OpenSharedMemory,
    Generated::WithRawCallbackMethod_Snapshot, Generated::WithRawCallbackMethod_GetServerInfo,
    Generated::WithRawCallbackMethod_GetStats, Generated::WithRawCallbackMethod_ListOps,
    Generated::WithRawCallbackMethod_OpenCluster, Generated::WithRawCallbackMethod_ConnectCluster,
    Generated::WithRawCallbackMethod_RunCollective>;

class Service final : public ServiceBase {
 public:
  explicit Service(Backend& backend) : backend_(backend) {}

  RawReader* Put(Context* context, Buffer* response) override {
    return admit(Method::kPut, start_put, *context, nullptr, response);
  }

  RawExchange* OpenPut(Context* context) override {
    return admit(Method::kOpenPut, start_open_put, *context);
  }

  RawWriter* Get(Context* context, const Buffer* request) override {
    return admit(Method::kGet, start_get, *context, request);
  }

  RawReader* WriteStripe(Context* context, Buffer* response) override {
    return admit(Method::kWriteStripe, start_write_stripe, *context, nullptr, response);
  }

  RawWriter* ReadStripe(Context* context, const Buffer* request) override {
    return admit(Method::kReadStripe, start_read_stripe, *context, request);
  }

  RawUnary* CopyStripe(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kCopyStripe, start_copy_stripe, *context, request, response);
  }

  RawUnary* Execute(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kExecute, start_execute, *context, request, response);
  }

  RawExchange* Pipeline(Context* context) override {
    return admit(Method::kPipeline, start_pipeline, *context);
  }

  RawUnary* Delete(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kDelete, start_delete, *context, request, response);
  }

  RawUnary* Stat(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kStat, start_stat, *context, request, response);
  }

  RawWriter* List(Context* context, const Buffer* request) override {
    return admit(Method::kList, start_list, *context, request);
  }

  RawUnary* Wait(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kWait, start_wait, *context, request, response);
  }

  RawWriter* OpenSession(Context* context, const Buffer* request) override {
    return admit(Method::kOpenSession, start_session, *context, request);
  }

  RawWriter* OpenSharedMemory(Context* context, const Buffer* request) override {
    return admit(Method::kOpenSharedMemory, start_shared_memory, *context, request);
  }

  RawWriter* OpenCluster(Context* context, const Buffer* request) override {
    return admit(Method::kOpenCluster, start_open_cluster, *context, request);
  }

  RawUnary* ConnectCluster(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kConnectCluster, start_connect_cluster, *context, request, response);
  }

  RawUnary* RunCollective(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kRunCollective, start_collective, *context, request, response);
  }

  RawUnary* Snapshot(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kSnapshot, start_snapshot, *context, request, response);
  }

  RawUnary* GetServerInfo(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kGetServerInfo, start_server_info, *context, request, response);
  }

  RawUnary* GetStats(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kGetStats, start_stats, *context, request, response);
  }

  RawUnary* ListOps(Context* context, const Buffer* request, Buffer* response) override {
    return admit(Method::kListOps, start_list_ops, *context, request, response);
  }

 private:
  /// Every call comes through here.
  template <class Reactor>
  Reactor* admit(Method method, Reactor* (*start)(Opening), Context& context,
                 const Buffer* request = nullptr, Buffer* response = nullptr) {
    try {
      const std::size_t size = request != nullptr ? request->Length() : 0;
      return start(
          {backend_, context, backend_.gate.admit(context, method, size), request, response});
    } catch (const std::exception& exception) {
      auto* refused = new ServerCall<Reactor>(
          {backend_, context, backend_.gate.turn_away(method), request, response});
      refused->finish(to_error(exception));
      return refused;
    }
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_service(Backend& backend) {
  return std::make_unique<Service>(backend);
}

const char* service_name() { return v1::TensorholdService::service_full_name(); }

}  // namespace tensorhold
