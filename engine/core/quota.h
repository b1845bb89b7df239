#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// Keeps a count within a limit. It must outlive its shares. Thread-safe.
class Quota : Immovable {
 public:
  /// A part of the count, for as long as it is held. One thread uses it at a time.
  class Share {
   public:
    explicit Share(Quota& quota, std::size_t count = 0) : quota_(&quota) { resize(count); }
    Share(Share&& other) noexcept : quota_(other.quota_), count_(std::exchange(other.count_, 0)) {}
    Share& operator=(Share&&) = delete;
    ~Share() { shrink_to(0); }

    std::size_t count() const { return count_; }

    /// Throws kResourceExhausted, and stays as it is, if the count would pass the limit.
    void resize(std::size_t count) {
      if (count > count_) quota_->take(count - count_);
      shrink_to(count);
      count_ = count;
    }

    /// Takes over the count of another share of the same quota.
    void absorb(Share& other) noexcept { count_ += std::exchange(other.count_, 0); }

    void shrink_to(std::size_t count) noexcept {
      if (count < count_) quota_->taken_ -= std::exchange(count_, count) - count;
    }

   private:
    Quota* quota_;
    std::size_t count_ = 0;
  };

  /// `noun` is what errors call the things counted.
  Quota(std::string_view noun, std::size_t limit) : noun_(noun), limit_(limit) {}

  std::size_t taken() const { return taken_; }

 private:
  void take(std::size_t count) {
    std::size_t taken = taken_;
    do {
      if (count > limit_ - taken) {
        fail(ErrorCode::kResourceExhausted,
             "the server has {} {}, and {} more would pass its limit of {}", taken, noun_, count,
             limit_);
      }
    } while (!taken_.compare_exchange_weak(taken, taken + count));
  }

  const std::string_view noun_;
  const std::size_t limit_;
  std::atomic<std::size_t> taken_ = 0;
};

}  // namespace tensorhold
