#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "engine/core/request.h"
#include "engine/ops/sum_formula.h"

namespace tensorhold {

/// An op across the servers of a cluster, with every check that needs no arrays behind it.
struct Collective {
  enum class Kind : std::uint8_t { kAverage, kAccumulate, kBroadcast, kConcat };

  Collective(const Op& op, std::size_t server_count);

  bool is_in_place() const { return input == output; }

  /// For the sums.
  SumFormula formula(Dtype dtype) const;

  /// Equal on any server for equal collectives, if they would be cut alike.
  std::uint64_t digest(std::initializer_list<std::size_t> bucket_sizes) const;

  Kind kind{};
  /// Both are arrays, or both are groups.
  std::string input;
  std::string output;
  /// One for each server.
  Reals weights;
  /// The server whose arrays the others' must be like.
  std::size_t source = 0;
  std::int64_t axis = 0;
};

}  // namespace tensorhold
