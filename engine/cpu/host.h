// The host as a Device.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "engine/cpu/simd.h"
#include "engine/device/device.h"

namespace tensorhold::cpu {

struct HostOptions {
  /// By default, 80% of what the process may use.
  std::optional<std::size_t> memory_limit{};
  /// 0 means as many as OpenMP would choose, within the process's quota.
  int threads = 0;
  Simd simd = best_simd();
};

std::unique_ptr<Device> open_host(const HostOptions& options = {});

}  // namespace tensorhold::cpu
