#pragma once

#include <fmt/format.h>
#include <sanitizer/common_interface_defs.h>

#include <cstdlib>
#include <string_view>

namespace tensorhold {

/// Ends the run, so that libFuzzer keeps the input.
inline void require(bool holds, std::string_view claim) {
  if (holds) return;
  // Unlike standard error, the sanitizers' report is never closed.
  __sanitizer_report_error_summary(fmt::format("it is not so that {}", claim).c_str());
  std::abort();
}

}  // namespace tensorhold
