#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "engine/core/immovable.h"
#include "engine/core/worker_pool.h"

namespace tensorhold::cpu {

/// The host's one OpenMP team. OpenMP gives a lasting team to every thread that enters a parallel
/// region, so all regions are entered from a single thread, where callers take turns. Thread-safe.
class Team : Immovable {
 public:
  /// 0 means as many threads as OpenMP would choose, within the process's quota, which it ignores.
  explicit Team(int threads);

  std::size_t size() const { return static_cast<std::size_t>(size_); }

  /// Within a call of `for_ranges`, a number below `size` that no other running body has.
  static std::size_t member();

  /// Calls `body(begin, end)`, which must not throw, on ranges that together cover [0, count), and
  /// returns when all are done. Ranges start at multiples of `grain`. Work of a few grains runs on
  /// the calling thread, so that it does not queue behind large work.
  void for_ranges(std::size_t count, std::size_t grain,
                  const std::function<void(std::size_t, std::size_t)>& body);

 private:
  int size_;
  /// A team of one has none, and works on the calling thread.
  std::optional<WorkerPool> leader_;
};

}  // namespace tensorhold::cpu
