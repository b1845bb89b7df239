#include "server/service.h"

#include <algorithm>
#include <exception>
#include <string>
#include <string_view>

#include "engine/core/fail.h"
#include "proto/credentials.h"
#include "server/calls.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {
namespace {

using Start = void (*)(Opening);

Start start_of(Method method) {
  switch (method) {
    case Method::kPut: return start_put;
    case Method::kGet: return start_get;
    case Method::kExecute: return start_execute;
    case Method::kStat: return start_stat;
    case Method::kList: return start_list;
    case Method::kDelete: return start_delete;
    case Method::kWait: return start_wait;
    case Method::kOpenSession: return start_session;
    case Method::kGetServerInfo: return start_server_info;
    case Method::kListOps: return start_list_ops;
    case Method::kPipeline: return start_pipeline;
    case Method::kOpenPut: return start_open_put;
    case Method::kWriteStripe: return start_write_stripe;
    case Method::kReadStripe: return start_read_stripe;
    case Method::kCopyStripe: return start_copy_stripe;
    case Method::kOpenSharedMemory: return start_shared_memory;
    case Method::kSnapshot: return start_snapshot;
    case Method::kGetStats: return start_stats;
    case Method::kOpenCluster: return start_open_cluster;
    case Method::kConnectCluster: return start_connect_cluster;
    case Method::kRunCollective: return start_collective;
  }
  fail(ErrorCode::kInternal, "a method is not known");
}

Method find_method(const std::string& name) {
  const auto* found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end()) fail(ErrorCode::kInternal, "nothing serves {}", name);
  return static_cast<Method>(found - kMethodNames.begin());
}

std::string_view authorization_of(Exchange& exchange) {
  const auto& metadata = exchange.context().client_metadata();
  const auto found = metadata.find(wire::kAuthorization);
  if (found == metadata.end()) return {};
  return {found->second.data(), found->second.size()};
}

/// Every call of gRPC comes through here.
void admit(Backend& backend, Method method, Exchange& exchange) {
  try {
    start_of(method)(
        {backend, exchange,
         backend.gate.admit(authorization_of(exchange), method, exchange.request().Length())});
  } catch (const std::exception& exception) {
    exchange.make_reactor<ServerCall>(Opening{backend, exchange, backend.gate.turn_away(method)})
        .finish(to_error(exception));
  }
}

}  // namespace

std::unique_ptr<RawService> make_service(Backend& backend) {
  return std::make_unique<RawServiceOf<v1::TensorholdService>>([&backend](const std::string& name) {
    return [&backend, method = find_method(name)](Exchange& exchange) {
      admit(backend, method, exchange);
    };
  });
}

}  // namespace tensorhold
