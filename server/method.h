#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tensorhold {

/// Those of tensorhold.v1.TensorholdService.
enum class Method : std::uint8_t {
  kPut,
  kGet,
  kExecute,
  kStat,
  kList,
  kDelete,
  kWait,
  kOpenSession,
  kGetServerInfo,
  kListOps,
  kPipeline,
  kOpenPut,
  kWriteStripe,
  kReadStripe,
  kCopyStripe,
  kOpenSharedMemory,
  kSnapshot,
  kGetStats,
  kOpenCluster,
  kConnectCluster,
  kRunCollective,
};

/// In the same order.
inline constexpr auto kMethodNames = std::to_array<std::string_view>(
    {"Put",           "Get",        "Execute",     "Stat",
     "List",          "Delete",     "Wait",        "OpenSession",
     "GetServerInfo", "ListOps",    "Pipeline",    "OpenPut",
     "WriteStripe",   "ReadStripe", "CopyStripe",  "OpenSharedMemory",
     "Snapshot",      "GetStats",   "OpenCluster", "ConnectCluster",
     "RunCollective"});

inline bool moves_stripe(Method method) {
  return method == Method::kWriteStripe || method == Method::kReadStripe ||
         method == Method::kCopyStripe;
}

inline std::string_view to_string(Method method) {
  return kMethodNames.at(static_cast<std::size_t>(method));
}

}  // namespace tensorhold
