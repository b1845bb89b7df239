#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "engine/runtime/job.h"

namespace tensorhold {

/// One number for each of several arrays, side by side on the device that works it out.
struct Tallies {
  ArrayView numbers;
  /// The arrays, for messages.
  std::vector<std::string> labels;
};

/// Reduces each input of a call, and each member of those that are groups, where it lies. Groups
/// need not match. The result has an entry for each device that takes part. With `counts`, it
/// passes over inputs of other dtypes.
std::vector<Tallies> tally_inputs(Workspace& workspace, const Call& call, Reduction kind,
                                  Dtype dtype, bool (*counts)(Dtype) = nullptr);

/// Runs the schedule so far, and calls `inspect(label, address of the number)` for each tally.
void inspect_tallies(Workspace& workspace, const std::vector<Tallies>& by_device,
                     const std::function<void(const std::string&, const std::byte*)>& inspect);

/// The norm of all the inputs together, as a float64 of rank 0.
ArrayView total_norm(Workspace& workspace, const Call& call);

}  // namespace tensorhold
