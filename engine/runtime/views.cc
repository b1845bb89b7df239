#include "engine/runtime/views.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/elementwise/typing.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {
namespace {

Array to_array(const Scalar& scalar) {
  const Dtype dtype = default_dtype(scalar);
  const auto bytes = std::bit_cast<std::array<std::byte, 8>>(
      std::visit([&](auto number) { return convert_to_bits(dtype, +number); }, scalar));
  return {{dtype, {}}, {bytes.begin(), bytes.begin() + size_of(dtype)}};
}

ArrayView resolve_whole(Workspace& workspace, const Operand& operand) {
  if (const Array* array = operand.array()) return ArrayView::of(workspace.constant(*array));
  if (const Scalar* scalar = operand.scalar())
    return ArrayView::of(workspace.constant(to_array(*scalar)));
  return ArrayView::of(workspace.transaction().read(*operand.name()).array);
}

ArrayView compacted(Workspace& workspace, const ArrayView& view) {
  ArrayView dense = workspace.scratch(view.type(), view.device());
  RouteLog unreported;
  copy_view(workspace, view, dense, unreported);
  return dense;
}

Error within_view(const Error& error, const Operand& operand) {
  const std::string* name = operand.name();
  return error.within("the view of " + (name != nullptr ? quote(*name) : "a value"));
}

}  // namespace

std::string describe_input(const Call& call, std::size_t index) {
  const std::string* name = call.inputs[index].name();
  return name != nullptr ? quote(*name) : fmt::format("input {}", index);
}

ArrayView resolve_input(Workspace& workspace, const Operand& operand) {
  ArrayView view = resolve_whole(workspace, operand);
  try {
    for (const ViewStep& step : operand.view()) {
      std::optional<Layout> layout = apply_step(view.layout, step);
      view = layout ? view.with(std::move(*layout))
                    : reshaped(workspace, view, std::get<Reshape>(step).shape);
    }
  } catch (const Error& error) {
    throw within_view(error, operand);
  }
  return view;
}

std::vector<ArrayView> resolve_inputs(Workspace& workspace, std::span<const Operand> operands) {
  std::vector<std::string_view> names(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].name() != nullptr && operands[i].view().empty()) names[i] = *operands[i].name();
  }
  const auto found = workspace.transaction().read_ahead(std::move(names));
  std::vector<ArrayView> views;
  views.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    views.push_back(found[i] != nullptr ? ArrayView::of(found[i]->array)
                                        : resolve_input(workspace, operands[i]));
  }
  return views;
}

ArrayView resolve_output(const ArrayView& whole, const Operand& operand) {
  ArrayView view = whole;
  try {
    for (const ViewStep& step : operand.view()) {
      std::optional<Layout> layout = apply_step(view.layout, step);
      if (!layout) reject("its reshape takes a copy, so it cannot be written to");
      view.layout = std::move(*layout);
    }
  } catch (const Error& error) {
    throw within_view(error, operand);
  }
  return view;
}

ArrayView reshaped(Workspace& workspace, const ArrayView& view, const Shape& shape) {
  if (std::optional<Layout> layout = reshape(view.layout, shape)) {
    return view.with(std::move(*layout));
  }
  return reshaped(workspace, compacted(workspace, view), shape);
}

ArrayView bring(Workspace& workspace, const ArrayView& view, DeviceId worker, RouteLog& log) {
  const Path path = workspace.machine().topology().path(worker, view.device());
  if (path != Path::kStaged || view.count() == 0) {
    if (path == Path::kPeer) log.add(worker, path, view.size_bytes());
    return view;
  }
  // The memory from the first element to the last travels as it is, unless it is mostly gaps.
  const std::int64_t first = view.layout.lowest_offset();
  const std::int64_t span = view.layout.highest_offset() - first + 1;
  if (std::cmp_greater(span / 2, view.count())) {
    return bring(workspace, compacted(workspace, view), worker, log);
  }
  const ArrayView copy = workspace.scratch({view.dtype, {span}}, worker);
  schedule_copy(workspace.schedule(), {view.device(), view.address_of(first)},
                {worker, copy.data()}, copy.size_bytes(), log);
  return copy.with({view.layout.axes, view.layout.offset - first});
}

void copy_view(Workspace& workspace, const ArrayView& from, const ArrayView& to, RouteLog& log) {
  const Layout stretched = broadcast_to(from.layout, to.shape());
  if (to.count() == 0) return;
  if (from.dtype == to.dtype && stretched.is_dense() && to.layout.is_dense()) {
    return schedule_copy(workspace.schedule(), {from.device(), from.data()},
                         {to.device(), to.data()}, to.size_bytes(), log);
  }
  Graph graph;
  const NodeId value = graph.cast(graph.load(0, from.dtype), to.dtype);
  const ArrayView source = bring(workspace, from, to.device(), log);
  schedule_expression(workspace.schedule(), graph, value, {&source, 1}, to);
}

void write_into(Workspace& workspace, const ArrayView& from, const Operand& output, RouteLog& log) {
  copy_view(workspace, from, resolve_output(workspace.update(*output.name()), output), log);
}

void fill_with_zeros(Schedule& schedule, const ArrayView& view) {
  Graph graph;
  const NodeId zero = graph.constant_from_bits(0, view.dtype);
  schedule_expression(schedule, graph, zero, {}, view);
}

void schedule_expression(Schedule& schedule, const Graph& graph, NodeId value,
                         std::span<const ArrayView> sources, const ArrayView& result) {
  std::optional<Compiled> compiled = graph.compile(std::span(&value, 1), kMaxRank);
  if (!compiled) fail(ErrorCode::kInternal, "an expression does not fit in a program");
  std::vector<ArrayView> arrays = {result};
  for (const std::size_t source : compiled->sources) arrays.push_back(sources[source]);
  schedule_program(schedule, result.device(), std::move(compiled->program), arrays);
}

void schedule_program(Schedule& schedule, DeviceId worker, Program program,
                      std::span<const ArrayView> arrays) {
  if (arrays.front().count() == 0) return;
  const Shape shape = arrays.front().shape();
  absl::InlinedVector<Layout, 4> layouts;
  std::vector<std::byte*> addresses;
  addresses.reserve(arrays.size());
  for (const ArrayView& array : arrays) {
    layouts.push_back(broadcast_to(array.layout, shape));
    addresses.push_back(array.buffer == nullptr ? nullptr : array.data());
  }
  schedule.append(worker,
                  Elementwise{std::move(program), plan_loop(layouts), std::move(addresses)});
}

}  // namespace tensorhold
