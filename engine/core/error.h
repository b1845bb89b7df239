#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tensorhold {

/// Why something failed. The values are those of gRPC's status codes.
enum class ErrorCode : std::uint8_t {
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

/// The code as gRPC spells it, such as "NOT_FOUND".
std::string_view to_string(ErrorCode code);

/// The one exception that the engine and the client throw.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  /// The same error, with `context` before its message.
  Error within(std::string_view context) const;

 private:
  ErrorCode code_;
};

/// Any exception as an Error, for the places where one crosses a thread or the network.
Error to_error(const std::exception& exception);

}  // namespace tensorhold
