// The work that a stream can be given. Commands hold plain addresses: whoever enqueues one keeps
// its memory alive until the stream has finished it.
#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "engine/ops/sum_arithmetic.h"

namespace tensorhold {

/// Copies between ranges that do not overlap.
struct Copy {
  const std::byte* source;
  std::byte* destination;
  std::size_t size_bytes;
};

struct SumTerm {
  const std::byte* data;
  double weight;
};

/// Applies a SumRule to `count` elements, and writes the result to every destination. A
/// destination may be the very range of the base or of a term. Addresses are multiples of 32.
struct WeightedSum {
  SumRule rule;
  std::size_t count;
  /// The elements that the sum starts from, or null.
  const std::byte* base;
  std::vector<SumTerm> terms;
  std::vector<std::byte*> destinations;
};

using Command = std::variant<Copy, WeightedSum>;

}  // namespace tensorhold
