#pragma once

#include <span>
#include <vector>

#include "engine/cluster/collective.h"
#include "engine/cluster/rounds.h"

namespace tensorhold {

/// The rounds that give each result the average, or the sum, of its input on all servers.
///
/// A server weighs its input in the type that a local sum runs in, the library adds those terms
/// up, and each server divides and rounds. Neither library has integers of 128 bits, so a sum that
/// needs them is gathered instead, and each server computes it as a local one.
std::vector<Round> plan_sums(const Collective& collective, Cutting cutting,
                             std::span<const DeviceArray> inputs,
                             std::span<const DeviceArray> results);

}  // namespace tensorhold
