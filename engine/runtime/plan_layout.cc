// Plans the ops that join, cut and rearrange arrays.
#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"
#include "engine/ops/sub_arrays.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"

namespace tensorhold {
namespace {

/// Gathers the parts of a Join.
class Joint {
 public:
  /// Each of the `rows` rows of `whole` is a row of every part.
  Joint(Join::Direction direction, const ArrayView& whole, std::size_t rows, std::size_t parts)
      : command_{direction, rows, whole.data(), {}} {
    command_.parts.reserve(parts);
  }

  void add(const ArrayView& part) {
    if (const std::size_t size = part.size_bytes(); size > 0) {
      command_.parts.push_back({part.data(), size / command_.rows});
    }
  }

  void schedule(Job& job) && {
    if (!command_.parts.empty()) job.add(std::move(command_));
  }

 private:
  Join command_;
};

std::int64_t axis_of(const Job& job) { return get_integer(job.attributes(), "axis").value_or(0); }

/// An input as `op` joins it, with the axes of extent 1 that it gains.
Layout as_joined(LayoutOp op, const Job& job, Layout layout) {
  if (op == LayoutOp::kStack) {
    layout.axes.insert(layout.axes.begin() + check_axis(axis_of(job), layout.rank() + 1), {1, 0});
  }
  while (layout.rank() < (op == LayoutOp::kVstack ? 2 : 1)) {
    layout.axes.insert(layout.axes.begin(), {1, 0});
  }
  return layout;
}

/// The inputs that count, by number: `concat` and `vstack` skip those of shape [0], unless all are.
std::vector<std::size_t> inputs_to_join(LayoutOp op, const Job& job) {
  std::vector<std::size_t> numbers(job.inputs().size());
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto is_skipped = [&](std::size_t i) {
    const Layout& layout = job.input(i).layout;
    return op != LayoutOp::kStack && layout.rank() == 1 && layout.axes[0].extent == 0;
  };
  if (!std::ranges::all_of(numbers, is_skipped)) std::erase_if(numbers, is_skipped);
  return numbers;
}

/// Empty unless the layouts agree on all other axes.
std::optional<std::int64_t> extent_along(std::size_t axis, const Layout& layout,
                                         const Layout& pattern) {
  if (layout.rank() != pattern.rank()) return std::nullopt;
  for (std::size_t i = 0; i < layout.rank(); ++i) {
    if (i != axis && layout.axes[i].extent != pattern.axes[i].extent) return std::nullopt;
  }
  return layout.axes[axis].extent;
}

void plan_join(LayoutOp op, Job& job) {
  const std::vector<std::size_t> numbers = inputs_to_join(op, job);
  const ArrayView& first = job.input(numbers.front());
  const Layout pattern = as_joined(op, job, first.layout);
  const std::size_t axis = check_axis(axis_of(job), pattern.rank());

  Promotion promotion;
  std::int64_t total = 0;
  for (const std::size_t number : numbers) {
    const ArrayView& input = job.input(number);
    const std::optional<std::int64_t> extent =
        input.layout.axes == first.layout.axes
            ? pattern.axes[axis].extent
            : extent_along(axis, as_joined(op, job, input.layout), pattern);
    if (!extent || __builtin_add_overflow(total, *extent, &total)) {
      reject("cannot join {} of shape {} and {} of shape {} along axis {}",
             describe_input(job.call(), numbers.front()), to_string(first.shape()),
             describe_input(job.call(), number), to_string(input.shape()), axis);
    }
    promotion.add(input.dtype);
  }

  Shape shape = pattern.shape();
  shape[axis] = total;
  const ArrayView whole = job.result(0, {promotion.result(), std::move(shape)});
  Joint joint(Join::Direction::kToWhole, whole, pattern.count_between(0, axis), numbers.size());
  for (const std::size_t number : numbers) {
    const ArrayView& input = job.input(number);
    // Among thousands of inputs, even copying a view counts.
    if (input.dtype == whole.dtype && input.layout.is_dense() && input.device() == job.worker()) {
      joint.add(input);
    } else {
      joint.add(job.dense(input, whole.dtype));
    }
  }
  std::move(joint).schedule(job);
}

Integers part_sizes(const Job& job, std::int64_t extent) {
  const std::int64_t parts = std::ssize(job.call().outputs);
  std::optional<Integers> sizes = get_integers(job.attributes(), "sizes");
  if (!sizes) {
    if (extent % parts != 0)
      reject("cannot cut an extent of {} into {} equal parts", extent, parts);
    return Integers(parts, extent / parts);  // NOLINT(modernize-return-braced-init-list)
  }
  if (std::ssize(*sizes) != parts) reject("has {} outputs, but {} sizes", parts, sizes->size());
  std::int64_t rest = extent;
  for (const std::int64_t size : *sizes) rest = size < 0 || size > rest ? -1 : rest - size;
  if (rest != 0)
    reject("the sizes must not be negative, and must add up to the extent, {}", extent);
  return std::move(*sizes);
}

void plan_split(Job& job) {
  Shape shape = job.input(0).shape();
  const std::size_t axis = check_axis(axis_of(job), shape.size());
  const Integers sizes = part_sizes(job, shape[axis]);
  const ArrayView whole = job.dense(job.input(0));
  Joint joint(Join::Direction::kToParts, whole, whole.layout.count_between(0, axis), sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    shape[axis] = sizes[i];
    joint.add(job.result(i, {whole.dtype, shape}));
  }
  std::move(joint).schedule(job);
}

/// Leaves `group` with no members but those that are called 0, 1, ... below `count`.
void keep_numbered(Transaction& transaction, const std::string& group, std::size_t count) {
  for (const std::string& name : transaction.expand(group)) {
    const std::string_view member = std::string_view(name).substr(group.size());
    std::size_t number = count;
    std::from_chars(member.begin(), member.end(), number);
    if (number >= count || member != std::to_string(number)) transaction.erase(name);
  }
}

/// The numbers below `count`, in the order of their digits as text.
std::vector<std::size_t> in_name_order(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  for (std::size_t i = 1, next = 1; i < count; ++i) {
    numbers[i] = next;
    if (next * 10 < count) {
      next *= 10;
      continue;
    }
    while (next > 0 && (next % 10 == 9 || next + 1 >= count)) next /= 10;
    ++next;
  }
  return numbers;
}

void plan_tear(Job& job) {
  const ArrayView& input = job.input(0);
  const SubArrays sub_arrays =
      SubArrays::or_slices(input.shape(), get_integers(job.attributes(), "axes"));
  const std::size_t count = sub_arrays.count();
  const std::span<const Operand> outputs = job.call().outputs;
  const bool is_to_group = outputs.size() == 1 && is_group(*outputs[0].name());
  if (!is_to_group && outputs.size() != count) {
    reject(
        "makes {} sub-arrays, so it needs that many outputs, or one group if its input is an "
        "array, but got {}",
        count, outputs.size());
  }
  job.workspace().transaction().count_members(count);
  if (is_to_group) keep_numbered(job.workspace().transaction(), *outputs[0].name(), count);

  const ArrayView whole = job.dense(input.with(transpose(input.layout, sub_arrays.order())));
  const ArrayType type(input.dtype, sub_arrays.inner_shape());
  Join join{Join::Direction::kToParts, 1, whole.data(), std::vector<Join::Part>(count)};
  // Names that come in order need no search.
  const std::vector<std::size_t> numbers = in_name_order(count);
  for (std::size_t turn = 0; turn < count; ++turn) {
    const std::size_t i = is_to_group ? numbers[turn] : turn;
    const ArrayView part = is_to_group ? job.result(member_of(outputs[0], std::to_string(i)), type)
                                       : job.result(i, type);
    join.parts[i] = {part.data(), type.size_bytes()};
  }
  if (whole.count() > 0) job.add(std::move(join));
}

void plan_transpose(Job& job) {
  const Integers axes = get_integers(job.attributes(), "axes").value_or(Integers{});
  job.set_result(0, job.input(0).with(transpose(job.input(0).layout, axes)));
}

void plan_reshape(Job& job) {
  const ArrayView& input = job.input(0);
  const Shape shape =
      resolve_extents(input.layout, required(get_integers(job.attributes(), "shape"), "shape"));
  const ArrayView result = job.result(0, {input.dtype, shape});
  copy_view(job.workspace(), input, result.with(Layout::dense(input.shape())), job.call().log);
}

}  // namespace

void plan_op(LayoutOp op, Workspace& workspace, const Call& call) {
  if (op == LayoutOp::kTear && call.outputs.size() == 1 && call.outputs[0].view().empty() &&
      !names_group(call.inputs[0])) {
    return plan_job(workspace, call, plan_tear);
  }
  for_each_job(workspace, call, [op](Job& job) {
    switch (op) {
      case LayoutOp::kConcat:
      case LayoutOp::kStack:
      case LayoutOp::kVstack: return plan_join(op, job);
      case LayoutOp::kSplit: return plan_split(job);
      case LayoutOp::kTear: return plan_tear(job);
      case LayoutOp::kTranspose: return plan_transpose(job);
      case LayoutOp::kReshape: return plan_reshape(job);
    }
  });
}

}  // namespace tensorhold
