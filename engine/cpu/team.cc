#include "engine/cpu/team.h"

#include <omp.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

#include "engine/core/allowance.h"
#include "engine/core/divide_up.h"

namespace tensorhold::cpu {
namespace {

/// About the time of a grain, after which the others should have finished their last.
constexpr std::chrono::microseconds kTimeToSpinForGrains{300};

thread_local std::size_t own_member_number = 0;

/// The grains of one loop, which go to whichever thread asks next. Cores are shared with the
/// network's threads, so a fixed split would wait for the slowest. A thread that comes too late
/// finds none, and so does not touch the body.
class Grains : Immovable {
 public:
  Grains(std::size_t count, std::size_t grain, const Team::Body& body)
      : count_(count), grain_(grain), body_(&body), unfinished_(divide_up(count, grain)) {}

  bool are_all_taken() const { return next_ >= count_; }

  void work() noexcept {
    std::size_t finished = 0;
    for (std::size_t begin = take(); begin < count_; begin = take(), ++finished) {
      (*body_)(begin, std::min(count_, begin + grain_));
    }
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) unfinished_.notify_one();
  }

  void await_all() const {
    const auto end = std::chrono::steady_clock::now() + kTimeToSpinForGrains;
    for (std::size_t left = unfinished_; left > 0; left = unfinished_) {
      const bool may_spin = has_cores_to_spin() && std::chrono::steady_clock::now() < end;
      may_spin ? std::this_thread::yield() : unfinished_.wait(left);
    }
  }

 private:
  std::size_t take() { return next_.fetch_add(grain_); }

  const std::size_t count_;
  const std::size_t grain_;
  const Team::Body* const body_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> unfinished_;
};

}  // namespace

/// Callers have the team in the order in which they ask, which a mutex would not see to.
class Team::Turn : Immovable {
 public:
  explicit Turn(Team& team) : ended_(team.turns_ended_) {
    const std::uint32_t own = team.turns_asked_++;
    for (std::uint32_t ended = ended_; ended != own; ended = ended_) ended_.wait(ended);
  }

  ~Turn() {
    ++ended_;
    ended_.notify_all();
  }

 private:
  std::atomic<std::uint32_t>& ended_;
};

Team::Team(int threads)
    : size_(threads > 0 ? threads
                        : std::min(omp_get_max_threads(), static_cast<int>(usable_cores()))) {
  // This starts OpenMP's runtime. LLVM's takes the loader's lock to start, and so could deadlock
  // later with a thread that is loading OpenBLAS.
  omp_set_num_threads(omp_get_max_threads());
  if (size_ > 1) leader_.emplace(1, true);
}

std::size_t Team::member() { return own_member_number; }

void Team::for_ranges(std::size_t count, std::size_t grain, const Body& body) {
  constexpr std::size_t kMaxGrainsAlone = 2;
  if (divide_up(count, grain) <= kMaxGrainsAlone || !leader_) return body(0, count);

  const auto grains = std::make_shared<Grains>(count, grain, body);
  const Turn turn(*this);
  leader_->post([grains, helpers = size_ - 1] {
    if (grains->are_all_taken()) return;
#pragma omp parallel num_threads(helpers)
    {
      own_member_number = 1 + static_cast<std::size_t>(omp_get_thread_num());
      grains->work();
    }
  });
  grains->work();
  grains->await_all();
}

}  // namespace tensorhold::cpu
