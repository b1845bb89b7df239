#include "engine/core/error.h"

#include <array>
#include <new>

namespace tensorhold {

std::string_view to_string(ErrorCode code) {
  static constexpr auto kNames = std::to_array<std::string_view>({
      "CANCELLED",
      "UNKNOWN",
      "INVALID_ARGUMENT",
      "DEADLINE_EXCEEDED",
      "NOT_FOUND",
      "ALREADY_EXISTS",
      "PERMISSION_DENIED",
      "RESOURCE_EXHAUSTED",
      "FAILED_PRECONDITION",
      "ABORTED",
      "OUT_OF_RANGE",
      "UNIMPLEMENTED",
      "INTERNAL",
      "UNAVAILABLE",
      "DATA_LOSS",
      "UNAUTHENTICATED",
  });
  return kNames.at(static_cast<std::size_t>(code) - 1);
}

Error Error::within(std::string_view context) const {
  return {code_, std::string(context) + ": " + what()};
}

Error to_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return {ErrorCode::kResourceExhausted, "the host is out of memory"};
  }
  return {ErrorCode::kInternal, exception.what()};
}

}  // namespace tensorhold
