#pragma once

#include <string>

namespace tensorhold {

/// Asks gRPC's health service at an address without TLS. Throws kUnavailable, with the cause,
/// unless the answer is SERVING.
void check_health(const std::string& address);

}  // namespace tensorhold
