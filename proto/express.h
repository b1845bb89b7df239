// The framing of express connections, which the contract describes at ExpressRequest.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/core/byte_size.h"
#include "google/protobuf/message_lite.h"

namespace tensorhold::wire {

/// It has the length of HTTP/2's preface, and ends as an HTTP/1 request does; so a proxy that knows
/// only those refuses it at once.
inline constexpr std::string_view kExpressGreeting = "TENSORHOLD EXPRESS 1\r\n\r\n";

inline constexpr std::size_t kMaxExpressRequestBytes = 64 * kKiB;

/// What precedes each message.
using FrameSize = std::uint32_t;
static_assert(std::endian::native == std::endian::little);

inline std::string frame(const google::protobuf::MessageLite& message) {
  const auto size = std::bit_cast<std::array<char, sizeof(FrameSize)>>(
      static_cast<FrameSize>(message.ByteSizeLong()));
  std::string framed(size.begin(), size.end());
  message.AppendToString(&framed);
  return framed;
}

}  // namespace tensorhold::wire
