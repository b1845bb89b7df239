// What a request returns. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/array.h"

namespace tensorhold {

/// The values are those of the wire contract.
enum class Route : std::uint8_t { kNone, kHost, kLocal, kPeer, kStaged, kMixed };

constexpr std::string_view to_string(Route route) {
  switch (route) {
    case Route::kNone: return "none";
    case Route::kHost: return "host";
    case Route::kLocal: return "local";
    case Route::kPeer: return "peer";
    case Route::kStaged: return "staged";
    case Route::kMixed: return "mixed";
  }
  return "unknown";
}

struct OpReport {
  std::vector<std::string> devices;
  Route route = Route::kNone;
  std::size_t peer_bytes = 0;
  std::size_t staged_bytes = 0;
  /// That of the response, which a client copies here for the caller of one op.
  Version version = 0;
};

struct FetchedArray {
  ArrayInfo info;
  Array array;
};

struct Response {
  Version version = 0;
  std::vector<OpReport> reports;
  std::vector<FetchedArray> fetched;
};

/// What a wait found.
struct Arrival {
  Version version = 0;
  std::vector<std::string> names{};
};

}  // namespace tensorhold
