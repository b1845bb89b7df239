// Both ends of gRPC's health protocol.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

namespace tensorhold {

class RawService;

/// It needs no token, and counts against no other limit.
inline constexpr int kMaxHealthRequestBytes = 1024;

/// It says SERVING until the stop. gRPC's own would start threads that poll beside the Pollers.
std::unique_ptr<RawService> make_health_service(std::stop_token not_serving);

/// Asks at an address without TLS. Throws kUnavailable, with the cause, unless it says SERVING.
void check_health(const std::string& address);

}  // namespace tensorhold
