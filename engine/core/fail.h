// Throwing an Error with a formatted message. Apart from error.h so that the client's public
// headers do not need fmt.
#pragma once

#include <fmt/format.h>

#include <utility>

#include "engine/core/error.h"

namespace tensorhold {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Refuses bad input.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

}  // namespace tensorhold
