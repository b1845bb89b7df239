// The collectives that move bytes as they are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/cluster/rounds.h"

namespace tensorhold {

/// The rounds that give each result the value of its input on the server `source`. Only that one
/// has inputs, and it need have no results.
std::vector<Round> plan_broadcast(Cutting cutting, std::size_t source,
                                  std::span<const DeviceArray> inputs,
                                  std::span<const DeviceArray> results);

/// One array of a concat.
struct Joint {
  DeviceArray input;
  DeviceArray result;
  std::size_t axis;
  /// Of each server's input along it.
  std::vector<std::int64_t> extents;
};

/// Inputs that do not lie end to end in their result are gathered beside it first, in memory that
/// the rounds keep.
std::vector<Round> plan_concat(const Machine& machine, Cutting cutting,
                               std::span<const Joint> joints);

}  // namespace tensorhold
