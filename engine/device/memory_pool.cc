#include "engine/device/memory_pool.h"

#include <new>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {

void ReturnToPool::operator()(std::byte* data) const noexcept { pool->give_back(data, size); }

MemoryPool::MemoryPool(std::string name, std::unique_ptr<MemorySource> source, Limits limits)
    : name_(std::move(name)), source_(std::move(source)), limits_(limits) {}

MemoryPool::~MemoryPool() {
  evict(idle_);
  evict(recent_);
}

Block MemoryPool::allocate(std::size_t size) {
  if (size == 0) return nullptr;
  std::byte* data = take_cached(size);
  return Block(data != nullptr ? data : take_fresh(size), {this, size});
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

std::byte* MemoryPool::take_cached(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  for (Cache* cache : {&recent_, &idle_}) {
    if (auto entry = cache->extract(size)) {
      cached_ -= size;
      used_ += size;
      return entry.mapped();
    }
  }
  return nullptr;
}

std::byte* MemoryPool::take_fresh(std::size_t size) {
  bool cache_is_in_the_way = false;
  {
    const std::scoped_lock lock(mutex_);
    if (size > limits_.total - used_) {
      fail(ErrorCode::kResourceExhausted,
           "{} has {} bytes free of its limit of {}, and {} are needed", name_,
           limits_.total - used_, limits_.total, size);
    }
    used_ += size;
    cache_is_in_the_way = cached_ > limits_.total - used_;
  }
  // The source may be slow, so the bytes are reserved above and fetched without the lock.
  try {
    if (!cache_is_in_the_way) {
      if (std::byte* data = source_->allocate(size)) return data;
    }
    evict(idle_);
    evict(recent_);
    source_->trim();
    if (std::byte* data = source_->allocate(size)) return data;
    fail(ErrorCode::kResourceExhausted, "{} is out of memory, and {} bytes are needed", name_,
         size);
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    used_ -= size;
    throw;
  }
}

void MemoryPool::give_back(std::byte* data, std::size_t size) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    used_ -= size;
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
