// Finding the views that operands stand for, and planning copies between views.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/ops/elementwise/graph.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// An input for a message: its name, or else its number.
std::string describe_input(const Call& call, std::size_t index);

/// The elements of an input. A scalar becomes an array of rank 0.
ArrayView resolve_input(Workspace& workspace, const Operand& operand);

/// The same for each, which is quicker where there are many.
std::vector<ArrayView> resolve_inputs(Workspace& workspace, std::span<const Operand> operands);

/// The elements of `whole` that an output with a view stands for.
ArrayView resolve_output(const ArrayView& whole, const Operand& operand);

/// `view` in another shape, copied on its own device if no strides can express that.
ArrayView reshaped(Workspace& workspace, const ArrayView& view, const Shape& shape);

/// `view` if `worker` can address it, and otherwise a copy on `worker`.
ArrayView bring(Workspace& workspace, const ArrayView& view, DeviceId worker, RouteLog& log);

/// Broadcasts and casts `from` into `to`, on any devices. They must not overlap.
void copy_view(Workspace& workspace, const ArrayView& from, const ArrayView& to, RouteLog& log);

/// The same, into an output that exists, whose other elements stay.
void write_into(Workspace& workspace, const ArrayView& from, const Operand& output, RouteLog& log);

void fill_with_zeros(Schedule& schedule, const ArrayView& view);

/// Computes a short expression on the device of `result`, which can address the sources.
void schedule_expression(Schedule& schedule, const Graph& graph, NodeId value,
                         std::span<const ArrayView> sources, const ArrayView& result);

/// Runs a program on `worker`, which can address all its arrays. They broadcast to the first.
void schedule_program(Schedule& schedule, DeviceId worker, Program program,
                      std::span<const ArrayView> arrays);

}  // namespace tensorhold
