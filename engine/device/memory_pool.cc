#include "engine/device/memory_pool.h"

#include <new>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {

void ReturnToPool::operator()(std::byte* data) const noexcept { pool->give_back(data, size); }

MemoryPool::MemoryPool(std::string name, std::unique_ptr<MemorySource> source, Limits limits)
    : name_(std::move(name)), source_(std::move(source)), limits_(limits) {}

MemoryPool::~MemoryPool() { evict_all(); }

Block MemoryPool::allocate(std::size_t size) {
  if (size == 0) return nullptr;
  std::byte* data = take_cached(size);
  return Block(data != nullptr ? data : take_fresh(size), {this, size});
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
  // The source may be slow, so the bytes are counted first and fetched without the lock.
  charge(size);
  try {
    if (std::byte* data = source_->allocate(size)) return data;
    evict_all();
    if (std::byte* data = source_->allocate(size)) return data;
    fail(ErrorCode::kResourceExhausted, "{} is out of memory, and {} bytes are needed", name_,
         size);
  } catch (...) {
    refund(size);
    throw;
  }
}

void MemoryPool::charge(std::size_t size) {
  {
    const std::scoped_lock lock(mutex_);
    if (size > limits_.total - used_) {
      fail(ErrorCode::kResourceExhausted,
           "{} has {} bytes free of its limit of {}, and {} are needed", name_,
           limits_.total - used_, limits_.total, size);
    }
    used_ += size;
    if (cached_ <= limits_.total - used_) return;
  }
  evict_all();
}

void MemoryPool::refund(std::size_t size) noexcept {
  const std::scoped_lock lock(mutex_);
  used_ -= size;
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
