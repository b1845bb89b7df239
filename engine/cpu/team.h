#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "engine/core/immovable.h"
#include "engine/core/worker_pool.h"

namespace tensorhold::cpu {

/// The host's threads: the caller, and one OpenMP team that helps it. OpenMP gives a lasting team
/// to every thread that enters a parallel region, so all regions are entered from a single thread.
/// Callers take turns. Thread-safe.
class Team : Immovable {
 public:
  using Body = std::function<void(std::size_t, std::size_t)>;

  /// 0 means as many threads as OpenMP would choose, within the process's quota, which it ignores.
  explicit Team(int threads);

  std::size_t size() const { return static_cast<std::size_t>(size_); }

  /// Within a call of `for_ranges`, a number below `size` that no other running body has.
  static std::size_t member();

  /// Calls `body(begin, end)`, which must not throw, on ranges that together cover [0, count), and
  /// returns when all are done. Ranges start at multiples of `grain`. Work of a few grains runs on
  /// the calling thread alone, so that it does not queue behind large work.
  void for_ranges(std::size_t count, std::size_t grain, const Body& body);

 private:
  class Turn;

  int size_;
  std::atomic<std::uint32_t> turns_asked_ = 0;
  std::atomic<std::uint32_t> turns_ended_ = 0;
  /// A team of one has none, and works on the calling thread.
  std::optional<WorkerPool> leader_;
};

}  // namespace tensorhold::cpu
