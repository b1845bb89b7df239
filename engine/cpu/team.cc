#include "engine/cpu/team.h"

#include <omp.h>

#include <algorithm>
#include <future>
#include <memory>
#include <utility>

#include "engine/core/allowance.h"
#include "engine/core/divide_up.h"

namespace tensorhold::cpu {
namespace {

/// Calls `region` on the leader's thread, and waits for it.
void lead(WorkerPool& leader, std::function<void()> region) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(region));
  std::future<void> finished = task->get_future();
  leader.post([task] { (*task)(); });
  finished.get();
}

}  // namespace

Team::Team(int threads)
    : size_(threads > 0 ? threads
                        : std::min(omp_get_max_threads(), static_cast<int>(usable_cores()))) {
  if (size_ > 1) leader_.emplace(1);
}

std::size_t Team::member() { return static_cast<std::size_t>(omp_get_thread_num()); }

void Team::for_ranges(std::size_t count, std::size_t grain,
                      const std::function<void(std::size_t, std::size_t)>& body) {
  constexpr std::size_t kMaxGrainsAlone = 2;
  const std::size_t grains = divide_up(count, grain);
  if (grains <= kMaxGrainsAlone || !leader_) return body(0, count);

  lead(*leader_, [&] {
  // Cores are shared with the network threads, so a fixed split would wait for the slowest.
#pragma omp parallel for num_threads(size_) schedule(dynamic)
    for (std::size_t i = 0; i < grains; ++i) body(i * grain, std::min(count, (i + 1) * grain));
  });
}

}  // namespace tensorhold::cpu
