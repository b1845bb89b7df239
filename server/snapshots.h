#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/snapshot/archive.h"

namespace tensorhold {

/// Restores a data directory, and saves to it on request and on a timer. Thread-safe.
class Snapshots : Immovable {
 public:
  /// It gets a future that is ready, and must not throw.
  using Done = std::function<void(std::future<SnapshotInfo>)>;

  /// What has been saved since the start.
  struct Record {
    std::chrono::seconds interval;
    /// Of the last snapshot that succeeded, or else of the restore.
    Clock::time_point begun = Clock::now();
    Clock::duration duration{};
    std::uint64_t written_bytes = 0;
    std::uint64_t failures = 0;
  };

  /// `interval` runs from the end of one snapshot to the start of the next; 0 means no timer.
  Snapshots(Engine& engine, const std::string& data_dir, std::chrono::seconds interval);

  /// Calls `done` after a snapshot that begins later than now. Requests may share one.
  void request(Done done);

  /// Saves for the last time, and whatever it can if a device has failed. A request after this is
  /// refused.
  void finish();

  Record record() const;

 private:
  void work(const std::stop_token& stop);
  void save_for(const std::vector<Done>& requests);

  snapshot::Archive archive_;
  mutable std::mutex mutex_;
  Record record_;
  std::condition_variable_any requested_;
  std::vector<Done> requests_;
  bool is_finished_ = false;
  std::jthread thread_;
};

}  // namespace tensorhold
