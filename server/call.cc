#include "server/call.h"

#include <spdlog/spdlog.h>

#include "proto/wire.h"

namespace tensorhold {
namespace {

/// A client's mistakes are the client's to see; the operator needs to see the server's troubles.
spdlog::level::level_enum level_of(const Error& error) {
  if (std::string_view(error.what()) == server_stopping().what()) return spdlog::level::debug;
  switch (error.code()) {
    case ErrorCode::kInternal:
    case ErrorCode::kUnavailable:
    case ErrorCode::kDataLoss: return spdlog::level::err;
    case ErrorCode::kResourceExhausted: return spdlog::level::warn;
    default: return spdlog::level::debug;
  }
}

}  // namespace

grpc::Status conclude(Metrics& metrics, Method method, std::chrono::steady_clock::time_point start,
                      const std::optional<Error>& failure) {
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  if (!failure) {
    metrics.record_call(method, std::nullopt, elapsed);
    spdlog::debug("{} took {:.3f} ms", to_string(method), elapsed.count());
    return grpc::Status::OK;
  }
  metrics.record_call(method, failure->code(), elapsed);
  spdlog::log(level_of(*failure), "{} failed with {}: {}", to_string(method),
              to_string(failure->code()), failure->what());
  return wire::encode(*failure);
}

std::size_t weigh(std::span<const ArrayInfo> arrays) {
  std::size_t size = arrays.size_bytes();
  for (const ArrayInfo& info : arrays) {
    size += info.name.size() + std::span(info.type.shape()).size_bytes();
  }
  return size;
}

}  // namespace tensorhold
