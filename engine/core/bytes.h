// Runs of bytes, which transfers hand on without copying them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace tensorhold {

using Bytes = std::span<const std::byte>;
using WritableBytes = std::span<std::byte>;

struct ByteRange {
  std::size_t offset = 0;
  std::size_t size = 0;

  std::size_t end() const { return offset + size; }

  /// Safe for any values, such as a client's.
  bool lies_within(std::size_t total) const { return offset <= total && size <= total - offset; }
};

/// Bytes, and whatever keeps them where they are.
struct Loan {
  Bytes bytes;
  /// Null if the lender sees to that.
  std::shared_ptr<const void> owner{};

  static Loan of(std::vector<std::byte> bytes) {
    auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
    return {*owner, std::move(owner)};
  }
};

}  // namespace tensorhold
