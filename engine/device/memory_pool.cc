#include "engine/device/memory_pool.h"

#include <algorithm>
#include <new>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {

void ReturnToPool::operator()(std::byte* data) const noexcept { pool->give_back(data, size); }

MemoryPool::MemoryPool(std::string name, std::unique_ptr<MemorySource> source, Limits limits)
    : name_(std::move(name)), source_(std::move(source)), limits_(limits) {}

MemoryPool::MemoryPool(std::string name, std::unique_ptr<MemorySource> source, Limits limits,
                       MemoryPool& whole)
    : name_(std::move(name)), source_(std::move(source)), limits_(limits), whole_(&whole) {
  whole.kept_ = limits.cached;
}

MemoryPool::~MemoryPool() { evict_all(); }

Block MemoryPool::allocate(std::size_t size) {
  if (size == 0) return nullptr;
  std::byte* data = take_cached(size);
  return Block(data != nullptr ? data : take_fresh(size), {this, size});
}

bool MemoryPool::make_room(std::size_t size) {
  return size <= room() || (relief_ && size <= limits_.total && relief_(size));
}

void MemoryPool::require_room(std::size_t size) {
  if (!make_room(size)) fail_for_lack_of(size);
}

std::shared_ptr<void> MemoryPool::reserve(std::size_t size) {
  charge(size);
  return {this, [size](MemoryPool* pool) { pool->refund(size); }};
}

void MemoryPool::release_idle() {
  evict(idle_);
  source_->trim();
  const std::scoped_lock lock(mutex_);
  idle_.merge(recent_);
}

std::size_t MemoryPool::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

std::size_t MemoryPool::room() const {
  const std::scoped_lock lock(mutex_);
  const std::size_t own = room_leaving(kept_);
  if (whole_ == nullptr) return own;
  const std::scoped_lock outer(whole_->mutex_);
  return std::min(own, whole_->room_leaving(0));
}

std::size_t MemoryPool::room_leaving(std::size_t kept) const {
  return limits_.total - std::min(limits_.total, used_ + kept);
}

bool MemoryPool::try_count(std::size_t size) {
  if (size > room_leaving(kept_)) return false;
  if (whole_ != nullptr) {
    const std::scoped_lock outer(whole_->mutex_);
    if (size > whole_->room_leaving(0)) return false;
    whole_->used_ += size;
  }
  used_ += size;
  return true;
}

void MemoryPool::discount(std::size_t size) noexcept {
  used_ -= size;
  if (whole_ == nullptr) return;
  const std::scoped_lock outer(whole_->mutex_);
  whole_->used_ -= size;
}

std::byte* MemoryPool::take_cached(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  for (Cache* cache : {&recent_, &idle_}) {
    if (const auto entry = cache->find(size); entry != cache->end() && try_count(size)) {
      cached_ -= size;
      return cache->extract(entry).mapped();
    }
  }
  return nullptr;
}

std::byte* MemoryPool::take_fresh(std::size_t size) {
  // The source may be slow, so the bytes are counted first and fetched without the lock.
  charge(size);
  try {
    if (std::byte* data = source_->allocate(size)) return data;
    evict_all();
    if (std::byte* data = source_->allocate(size)) return data;
    // Another process may have taken what the limit counts on.
    if (relief_ && relief_(room() + size)) {
      evict_all();
      if (std::byte* data = source_->allocate(size)) return data;
    }
    fail(ErrorCode::kResourceExhausted, "{} is out of memory, and {} bytes are needed", name_,
         size);
  } catch (...) {
    refund(size);
    throw;
  }
}

void MemoryPool::charge(std::size_t size) {
  // Others may take the room that relief has made.
  constexpr int kTries = 8;
  for (int tries = 1;; ++tries) {
    std::unique_lock lock(mutex_);
    const bool is_counted = try_count(size);
    const bool cache_fits = cached_ <= room_leaving(kept_);
    lock.unlock();
    if (is_counted) return cache_fits ? void() : evict_all();
    if (tries == kTries) fail_for_lack_of(size);
    require_room(size);
  }
}

void MemoryPool::fail_for_lack_of(std::size_t size) const {
  fail(ErrorCode::kResourceExhausted, "{} has {} bytes free of its limit of {}, and {} are needed",
       name_, room(), limits_.total, size);
}

void MemoryPool::refund(std::size_t size) noexcept {
  const std::scoped_lock lock(mutex_);
  discount(size);
}

void MemoryPool::give_back(std::byte* data, std::size_t size) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    discount(size);
    try {
      if (cached_ + size <= limits_.cached) {
        recent_.emplace(size, data);
        cached_ += size;
        return;
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is freed instead.
    }
  }
  source_->release(data, size);
}

void MemoryPool::evict_all() noexcept {
  evict(idle_);
  evict(recent_);
  source_->trim();
}

void MemoryPool::evict(Cache& cache) noexcept {
  Cache evicted;
  {
    const std::scoped_lock lock(mutex_);
    evicted.swap(cache);
    for (const auto& [size, data] : evicted) cached_ -= size;
  }
  for (const auto& [size, data] : evicted) source_->release(data, size);
}

}  // namespace tensorhold
