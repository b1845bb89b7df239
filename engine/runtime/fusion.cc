#include "engine/runtime/fusion.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/ops/sub_arrays.h"
#include "engine/runtime/views.h"

namespace tensorhold {

void Fusion::add(const ElementwiseOp& op, const Call& call) {
  if (try_add(op, call)) return;
  flush();
  if (!try_add(op, call)) fail(ErrorCode::kInternal, "does not fit in a program");
}

void Fusion::flush() {
  if (is_empty()) return;
  std::vector<const Assignment*> needed;
  needed.reserve(assignments_.size());
  for (std::size_t i = 0; i < assignments_.size(); ++i) {
    const Assignment& assignment = assignments_[i];
    if (assignment.slot->promise != i) continue;
    assignment.slot->promise.reset();
    if (is_needed_(*assignment.output.name())) needed.push_back(&assignment);
  }
  schedule_assignments(workspace_, graph_, sources_, needed);
  graph_ = {};
  sources_.clear();
  loads_.clear();
  assignments_.clear();
}

bool Fusion::try_add(const ElementwiseOp& op, const Call& call) {
  const Operand& output = call.outputs.front();
  std::optional<ArrayView> target;
  if (!output.view().empty()) {
    if (promised(output) != nullptr) return false;
    target =
        resolve_output(ArrayView::of(workspace_.transaction().read(*output.name()).array), output);
  }
  const std::optional<Inputs> inputs = read_inputs(call);
  if (!inputs) return false;

  const DeviceId worker = choose_worker(call, *inputs, target);
  Shape shape;
  absl::InlinedVector<Term, kMaxInputs> terms;
  for (const Input& input : *inputs) {
    if (input.is_promised && input.device != worker) return false;
    if (!input.shape.empty()) shape = broadcast(shape, input.shape);
    terms.push_back(input.term);
  }
  const auto create = [&](const Shape& created) {
    shape = ArrayType(Dtype::kBool, created).shape();
    sources_.push_back({nullptr, Dtype::kUint64, Layout::dense(shape)});
    return graph_.position(sources_.size() - 1);
  };
  NodeId value = op.formula({graph_, terms, call.attributes,
                             target ? std::optional(target->dtype) : std::nullopt, create});

  ArrayType type(graph_.dtype(value), std::move(shape));
  if (target) {
    check_storable(type.dtype(), target->dtype);
    value = graph_.cast(value, target->dtype);
    type = {target->dtype, broadcast_to(Layout::dense(type.shape()), target->shape()).shape()};
  }
  if (!graph_.fits(value, type.shape().size())) return false;

  call.log.add(worker, Path::kLocal, 0);
  Transaction::Slot& slot = workspace_.transaction().slot(*output.name());
  slot.promise = assignments_.size();
  assignments_.push_back({output, &slot, std::move(type), value, worker, &call.log});
  return true;
}

std::optional<Fusion::Inputs> Fusion::read_inputs(const Call& call) {
  const std::optional<Integers> axes = get_integers(call.attributes, "axes");
  Inputs inputs;
  for (const Operand& operand : call.inputs) {
    if (axes && !inputs.empty() && operand.scalar() == nullptr) {
      if (promised(operand) != nullptr) return std::nullopt;
      inputs.push_back(read_per_sub_array(call, inputs.front().shape, *axes));
    } else if (std::optional<Input> input = read(operand)) {
      inputs.push_back(std::move(*input));
    } else {
      return std::nullopt;
    }
  }
  if (axes)
    std::ignore = SubArrays(inputs.front().shape, axes);  // Checks them beside a scalar too.
  return inputs;
}

std::optional<Fusion::Input> Fusion::read(const Operand& operand) {
  if (const Assignment* earlier = promised(operand)) {
    if (!operand.view().empty() || !earlier->output.view().empty()) return std::nullopt;
    return Input{earlier->value, earlier->type.shape(), earlier->worker, true};
  }
  if (operand.view().empty()) {
    if (const Scalar* scalar = operand.scalar()) return Input{*scalar};
    if (const Array* array = operand.array();
        array != nullptr && array->type().element_count() == 1) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, array->bytes().data(), array->bytes().size());
      return Input{graph_.constant_from_bits(bits, array->type().dtype()), array->type().shape()};
    }
  }
  return load(resolve_input(workspace_, operand));
}

Fusion::Input Fusion::read_per_sub_array(const Call& call, const Shape& shape,
                                         const Integers& axes) {
  const SubArrays sub_arrays(shape, axes);
  const ArrayView scalars = resolve_input(workspace_, call.inputs[1]);
  if (scalars.count() != sub_arrays.count()) {
    reject("{} has {} sub-arrays, but {} holds {} scalars", describe_input(call, 0),
           sub_arrays.count(), describe_input(call, 1), scalars.count());
  }
  return load(reshaped(workspace_, scalars, sub_arrays.outer_shape(true)));
}

Fusion::Input Fusion::load(const ArrayView& view) {
  // A program reads few arrays, so only the latest loads of a buffer are worth sharing.
  auto& loads = loads_[view.buffer];
  for (const Load& earlier : std::span(loads).last(std::min(loads.size(), Program::kMaxArrays))) {
    if (sources_[earlier.source].layout == view.layout)
      return {earlier.node, view.shape(), view.device()};
  }
  const NodeId node = graph_.load(sources_.size(), view.dtype);
  loads.push_back({sources_.size(), node});
  sources_.push_back(view);
  return {node, view.shape(), view.device()};
}

DeviceId Fusion::choose_worker(const Call& call, const Inputs& inputs,
                               const std::optional<ArrayView>& target) {
  constexpr std::size_t kUsualDevices = 9;
  absl::InlinedVector<std::size_t, kUsualDevices> held(workspace_.machine().device_count());
  if (target) {
    held[target->device()] = 1;
    return workspace_.choose_worker(call, held);
  }
  for (const Input& input : inputs) {
    if (!input.device) continue;
    const std::size_t size =
        std::accumulate(input.shape.begin(), input.shape.end(),
                        size_of(graph_.dtype(std::get<NodeId>(input.term))), std::multiplies{});
    held[*input.device] += std::max<std::size_t>(size, 1);
  }
  // Among GPUs that hold as much, the output stays where it is.
  const Buffer* old = workspace_.buffer_of(*call.outputs.front().name());
  if (old != nullptr && old->device != kHostId && held[old->device] > 0) ++held[old->device];
  return workspace_.choose_worker(call, held);
}

const Assignment* Fusion::promised(const Operand& operand) {
  if (operand.name() == nullptr) return nullptr;
  const std::optional<std::size_t> promise = workspace_.transaction().promise(*operand.name());
  return promise ? &assignments_[*promise] : nullptr;
}

}  // namespace tensorhold
