#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <semaphore>
#include <stop_token>
#include <string>
#include <vector>

#include "client/cpp/express_line.h"
#include "engine/core/immovable.h"
#include "tensorhold/client.h"

namespace tensorhold {

/// The express connections of one client, which are made as they are needed. Thread-safe.
class ExpressPool : Immovable {
 public:
  /// `channel` leads to the same address.
  ExpressPool(std::string address, const ClientOptions& options,
              std::shared_ptr<grpc::Channel> channel);

  /// False if `try_with` is not worth calling.
  bool is_promising() const { return std::chrono::steady_clock::now() >= next_dial_.load(); }

  /// Calls `use` with a connection, on which a stop hangs up. False if none can be had.
  bool try_with(Deadline deadline, const std::stop_token& stop,
                const std::function<void(ExpressLine&)>& use);

 private:
  std::optional<ExpressLine> take_idle();
  std::optional<ExpressLine> dial(Deadline deadline, const std::stop_token& stop);

  const std::string address_;
  const std::string authorization_;
  const std::shared_ptr<grpc::Channel> channel_;
  /// Until then, none is tried.
  std::atomic<std::chrono::steady_clock::time_point> next_dial_;
  std::counting_semaphore<> vacancies_;
  std::mutex mutex_;
  std::vector<ExpressLine> idle_;
};

}  // namespace tensorhold
