#include "engine/runtime/coverage.h"

#include <iterator>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

/// They take memory that no device's limit counts.
constexpr std::size_t kMaxRuns = 65'536;

}  // namespace

bool Coverage::claim(ByteRange range) {
  if (range.size == 0) return true;
  const std::scoped_lock lock(mutex_);
  const auto after = runs_.lower_bound(range.end());
  if (after != runs_.begin() && std::prev(after)->second.end > range.offset) return false;
  if (runs_.size() == kMaxRuns) {
    fail(ErrorCode::kResourceExhausted, "the bytes lie in more than {} separate ranges", kMaxRuns);
  }
  runs_.emplace_hint(after, range.offset, Run{range.end()});
  return true;
}

void Coverage::abandon(ByteRange range) noexcept {
  if (range.size == 0) return;
  const std::scoped_lock lock(mutex_);
  runs_.erase(range.offset);
}

void Coverage::complete(ByteRange range) noexcept {
  if (range.size == 0) return;
  const std::scoped_lock lock(mutex_);
  const auto absorb_next = [this](auto run) {
    const auto next = std::next(run);
    if (next == runs_.end() || next->first != run->second.end) return;
    if (!run->second.is_done || !next->second.is_done) return;
    run->second.end = next->second.end;
    runs_.erase(next);
  };
  const auto run = runs_.find(range.offset);
  run->second.is_done = true;
  absorb_next(run);
  if (run != runs_.begin()) absorb_next(std::prev(run));
}

std::optional<ByteRange> Coverage::first_gap() const {
  const std::scoped_lock lock(mutex_);
  std::size_t start = 0;
  for (const auto& [offset, run] : runs_) {
    if (!run.is_done) continue;
    if (offset > start) return ByteRange{start, offset - start};
    start = run.end;
  }
  return start < size_ ? std::optional(ByteRange{start, size_ - start}) : std::nullopt;
}

}  // namespace tensorhold
