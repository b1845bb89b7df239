#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "engine/core/immovable.h"

namespace tensorhold {

/// Every block of memory starts at a multiple of this.
inline constexpr std::size_t kBlockAlignment = 256;

/// Where a pool gets its memory. Thread-safe.
class MemorySource : Immovable {
 public:
  virtual ~MemorySource() = default;

  /// Memory that any stream may use at once, or null if there is not enough.
  virtual std::byte* allocate(std::size_t size) = 0;

  virtual void release(std::byte* data, std::size_t size) noexcept = 0;

  /// Returns to the system whatever the source itself has kept back.
  virtual void trim() noexcept {}
};

/// The source of pinned host memory, which every device can address.
class StagingSource : public MemorySource {
 public:
  /// Makes other memory of the host like its own, until the result goes. Null if it cannot.
  virtual std::shared_ptr<void> pin(std::span<std::byte> memory) = 0;
};

class MemoryPool;

struct ReturnToPool {
  MemoryPool* pool = nullptr;
  std::size_t size = 0;

  void operator()(std::byte* data) const noexcept;
};

/// Owns memory from a pool, which must outlive it. A block may be handed out again the moment it is
/// destroyed, so all work that touches it must have finished by then. An empty block is null.
using Block = std::unique_ptr<std::byte, ReturnToPool>;

/// Keeps one kind of memory within a limit, and keeps freed blocks for a while: requests tend to
/// repeat their sizes, and fresh memory costs a driver call or a page fault. Thread-safe.
class MemoryPool : Immovable {
 public:
  struct Limits {
    /// The most that blocks in use and cached blocks take together.
    std::size_t total;
    /// The most that cached blocks take.
    std::size_t cached = total / 4;
  };

  /// `name` says in errors which memory ran out.
  MemoryPool(std::string name, std::unique_ptr<MemorySource> source, Limits limits);

  /// A pool whose blocks in use count against the limit of `whole` too, which must outlive it. The
  /// blocks of `whole` itself leave `limits.cached` to it, so they can never starve it.
  MemoryPool(std::string name, std::unique_ptr<MemorySource> source, Limits limits,
             MemoryPool& whole);
  ~MemoryPool();

  /// Tries to leave so many bytes free, and says whether it has. It may block.
  using Relief = std::function<bool(std::size_t size)>;

  /// Not while others use the pool.
  void on_shortage(Relief relief) { relief_ = std::move(relief); }

  /// Whether so many bytes are free, after any relief.
  bool make_room(std::size_t size);

  /// The same, but it throws as `allocate` does.
  void require_room(std::size_t size);

  /// Throws kResourceExhausted if there is no room.
  Block allocate(std::size_t size);

  /// Null unless one is cached; so it never waits for the source.
  Block allocate_cached(std::size_t size) { return Block(take_cached(size), {this, size}); }

  /// Counts memory from elsewhere as in use, until the result goes. Throws as `allocate` does.
  std::shared_ptr<void> reserve(std::size_t size);

  /// Frees the blocks that have lain in the cache since the call before this one.
  void release_idle();

  std::size_t used() const;
  /// What `allocate` can have without relief.
  std::size_t room() const;
  std::size_t limit() const { return limits_.total; }

 private:
  friend ReturnToPool;
  using Cache = std::unordered_multimap<std::size_t, std::byte*>;

  std::byte* take_cached(std::size_t size);
  std::byte* take_fresh(std::size_t size);
  [[noreturn]] void fail_for_lack_of(std::size_t size) const;
  void charge(std::size_t size);
  /// These need the mutex. A pool that is part of another takes that one's while it has its own.
  std::size_t room_leaving(std::size_t kept) const;
  bool try_count(std::size_t size);
  void discount(std::size_t size) noexcept;
  void refund(std::size_t size) noexcept;
  void evict_all() noexcept;
  void give_back(std::byte* data, std::size_t size) noexcept;
  void evict(Cache& cache) noexcept;

  const std::string name_;
  const std::unique_ptr<MemorySource> source_;
  const Limits limits_;
  MemoryPool* whole_ = nullptr;
  /// What is left to the pool that is part of this one.
  std::size_t kept_ = 0;
  Relief relief_;

  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::size_t cached_ = 0;
  Cache recent_;
  Cache idle_;
};

}  // namespace tensorhold
