// Storing the results of fused elementwise ops in as few passes over memory as possible.
#pragma once

#include <span>

#include "engine/ops/elementwise/graph.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// An expression, and the array or view that is to hold it.
struct Assignment {
  Operand output;
  /// The slot of the output's name.
  Transaction::Slot* slot;
  ArrayType type;
  /// It fits in a program of its own.
  NodeId value;
  DeviceId worker;
  RouteLog* log;
};

/// Schedules assignments to different names, as if all the sources were read before any is made.
/// A source with no buffer stands for positions.
void schedule_assignments(Workspace& workspace, const Graph& graph,
                          std::span<const ArrayView> sources,
                          std::span<const Assignment* const> assignments);

}  // namespace tensorhold
