// Plans the ops that pick or order elements.
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/ops/sub_arrays.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"

namespace tensorhold {
namespace {

/// `view`, dense, with its sub-arrays end to end.
ArrayView line_up(Job& job, const ArrayView& view, const SubArrays& sub_arrays) {
  return job.dense(view.with(transpose(view.layout, sub_arrays.order())));
}

/// For commands that fill an output with its sub-arrays end to end.
ArrayView lined_up_result(Job& job, std::size_t index, Dtype dtype, const SubArrays& sub_arrays) {
  return job.result_as(index, {dtype, sub_arrays.shape()}, sub_arrays.order(), dtype);
}

/// Waits for the lowest and the highest of some dense indices, and refuses them if need be.
void check_indices(Job& job, const ArrayView& indices, std::int64_t extent) {
  if (indices.count() == 0) return;
  const ArrayView bounds = job.scratch({indices.dtype, {2}});
  std::byte* destination = bounds.data();
  for (const Reduction kind : {Reduction::kMin, Reduction::kMax}) {
    job.add(Reduce{{kind, indices.dtype, indices.dtype},
                   1,
                   indices.count(),
                   1,
                   indices.data(),
                   nullptr,
                   destination});
    destination += size_of(indices.dtype);
  }
  const auto check = [&]<class T>(std::span<const T> found) {
    job.workspace().schedule().run_so_far();
    for (const T index : found) {
      if (std::cmp_less(index, -extent) || std::cmp_greater_equal(index, extent)) {
        reject("index {} is out of range for an extent of {}", index, extent);
      }
    }
  };
  if (indices.dtype == Dtype::kUint64) return check(job.read_back<std::uint64_t>(bounds));
  check(job.read_back<std::int64_t>(bounds));
}

void plan_take(Job& job) {
  const ArrayView& given = job.input(1);
  if ((is_float(given.dtype) || given.dtype == Dtype::kBool) && given.count() > 0) {
    reject("the indices must be integers, not {}{}", to_string(given.dtype),
           given.dtype == Dtype::kBool ? "; for a mask, use the op 'where'" : "");
  }
  const std::optional<std::int64_t> named = get_integer(job.attributes(), "axis");
  const ArrayView source =
      job.dense(named ? job.input(0) : reshaped(job.workspace(), job.input(0), {-1}));
  const Layout& layout = source.layout;
  const std::size_t axis = check_axis(named.value_or(0), layout.rank());
  const ArrayView indices =
      job.dense(given, given.dtype == Dtype::kUint64 ? given.dtype : Dtype::kInt64);
  check_indices(job, indices, layout.axes[axis].extent);

  Shape shape = source.shape();
  const Shape picked = indices.shape();
  shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)), picked.begin(),
               picked.end());
  const ArrayView result = job.result(0, {source.dtype, std::move(shape)});
  if (result.count() == 0) return;
  job.add(Gather{layout.count_between(0, axis), layout.count_between(axis, axis + 1),
                 indices.count(),
                 layout.count_between(axis + 1, layout.rank()) * size_of(source.dtype), false,
                 indices.data<std::int64_t>(), source.data(), result.data()});
}

std::vector<SubArrays> shuffled_parts(const Job& job) {
  const std::size_t count = job.inputs().size();
  if (job.call().outputs.size() != count) {
    reject("needs an output for each of its {} inputs, but got {}", count,
           job.call().outputs.size());
  }
  const std::optional<IntegerLists> axes = get_integer_lists(job.attributes(), "axes");
  if (axes && axes->size() != 1 && axes->size() != count) {
    reject("needs one list of axes, or one for each of its {} inputs, but got {}", count,
           axes->size());
  }
  std::vector<SubArrays> parts;
  for (std::size_t i = 0; i < count; ++i) {
    const auto own = axes ? std::optional((*axes)[i % axes->size()]) : std::nullopt;
    parts.push_back(SubArrays::or_slices(job.input(i).shape(), own));
    if (parts.back().count() != parts.front().count()) {
      reject("inputs must have equally many sub-arrays, but {} has {} and {} has {}",
             describe_input(job.call(), 0), parts.front().count(), describe_input(job.call(), i),
             parts.back().count());
    }
  }
  return parts;
}

void plan_shuffle(Job& job, std::uint64_t seed) {
  const std::vector<SubArrays> parts = shuffled_parts(job);
  const std::size_t count = parts.front().count();
  std::int64_t* order = nullptr;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const ArrayView source = line_up(job, job.input(i), parts[i]);
    const ArrayView result = lined_up_result(job, i, source.dtype, parts[i]);
    if (result.count() == 0) continue;
    if (order == nullptr) {
      order = job.scratch({Dtype::kInt64, {static_cast<std::int64_t>(count)}}).data<std::int64_t>();
      job.add(Permute{{count, seed}, order});
    }
    job.add(Gather{1, count, count, source.size_bytes() / count, false, order, source.data(),
                   result.data()});
  }
}

// NOLINTBEGIN(readability-non-const-parameter): the command writes the indices.
void add_sort(Job& job, const SubArrays& sub_arrays, bool is_descending, std::byte* values,
              std::int64_t* indices) {
  if (job.input(0).count() == 0) return;
  const ArrayView input = line_up(job, job.input(0), sub_arrays);
  job.add(Sort{input.dtype, is_descending, sub_arrays.count(), sub_arrays.length(), input.data(),
               values, indices});
}
// NOLINTEND(readability-non-const-parameter)

void plan_sort(OrderOp op, Job& job) {
  const ArrayView& keys = job.input(0);
  const SubArrays sub_arrays(keys.shape(), get_integers(job.attributes(), "axes"));
  const bool is_descending = get_flag(job.attributes(), "descending");
  if (op == OrderOp::kArgsort) {
    const ArrayView indices = lined_up_result(job, 0, Dtype::kInt64, sub_arrays);
    return add_sort(job, sub_arrays, is_descending, nullptr, indices.data<std::int64_t>());
  }
  const ArrayView sorted = lined_up_result(job, 0, keys.dtype, sub_arrays);
  if (op == OrderOp::kSort) return add_sort(job, sub_arrays, is_descending, sorted.data(), nullptr);

  if (!job.input(1).layout.has_shape(keys.shape())) {
    reject("the keys have shape {}, but the values have {}", to_string(keys.shape()),
           to_string(job.input(1).shape()));
  }
  auto* order = job.scratch({Dtype::kInt64, keys.shape()}).data<std::int64_t>();
  add_sort(job, sub_arrays, is_descending, sorted.data(), order);
  const ArrayView values = line_up(job, job.input(1), sub_arrays);
  const ArrayView moved = lined_up_result(job, 1, values.dtype, sub_arrays);
  if (moved.count() == 0) return;
  job.add(Gather{sub_arrays.count(), sub_arrays.length(), sub_arrays.length(),
                 size_of(values.dtype), true, order, values.data(), moved.data()});
}

void plan_top_k(Job& job) {
  const ArrayView& input = job.input(0);
  const std::size_t axis =
      check_axis(get_integer(job.attributes(), "axis").value_or(-1), input.layout.rank());
  const std::int64_t k = required(get_integer(job.attributes(), "k"), "k");
  const std::int64_t extent = input.layout.axes[axis].extent;
  if (k < 0 || k > extent) reject("k is {}, but must be from 0 to the extent, {}", k, extent);

  const SubArrays lines(input.shape(), Integers{static_cast<std::int64_t>(axis)});
  const Shape shape = transpose(input.layout, lines.order()).shape();
  std::array sorted = {job.scratch({input.dtype, shape}), job.scratch({Dtype::kInt64, shape})};
  add_sort(job, lines, get_flag(job.attributes(), "largest", true), sorted[0].data(),
           sorted[1].data<std::int64_t>());
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    auto& axes = sorted.at(i).layout.axes;
    axes.back().extent = k;
    std::rotate(axes.begin() + axis, axes.end() - 1, axes.end());
    job.set_result(i, sorted.at(i));
  }
}

}  // namespace

void plan_op(OrderOp op, Workspace& workspace, const Call& call) {
  // Drawn once, so that the members of a group move alike.
  const std::uint64_t seed = op == OrderOp::kShuffle ? get_seed(call.attributes) : 0;
  for_each_job(workspace, call, [&](Job& job) {
    switch (op) {
      case OrderOp::kTake: return plan_take(job);
      case OrderOp::kShuffle: return plan_shuffle(job, seed);
      case OrderOp::kSort:
      case OrderOp::kArgsort:
      case OrderOp::kSortByKey: return plan_sort(op, job);
      case OrderOp::kTopK: return plan_top_k(job);
    }
  });
}

}  // namespace tensorhold
