#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>

#include "engine/core/bytes.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// Which of some bytes are claimed by whoever works on them, and which are done. Each byte has one
/// claim at most. Ranges must lie within the bytes, and may be empty. Thread-safe.
class Coverage : Immovable {
 public:
  explicit Coverage(std::size_t size) : size_(size) {}

  /// False if any of the range is claimed or done.
  [[nodiscard]] bool claim(ByteRange range);

  // Each claim ends in one of these.
  void abandon(ByteRange range) noexcept;
  void complete(ByteRange range) noexcept;

  /// The first bytes that are not done, if there are any.
  std::optional<ByteRange> first_gap() const;

 private:
  struct Run {
    std::size_t end;
    bool is_done = false;
  };

  const std::size_t size_;
  mutable std::mutex mutex_;
  /// By their offsets. Neighbours that are done are merged.
  std::map<std::size_t, Run> runs_;
};

}  // namespace tensorhold
