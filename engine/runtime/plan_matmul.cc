// Plans `matmul`.
#include <utility>

#include "engine/core/fail.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"

namespace tensorhold {
namespace {

/// Integers multiply as int64, whose low bits are those of any narrower product; and the host's
/// BLAS has no 16-bit floats.
Dtype working_dtype(Dtype result, DeviceId worker) {
  if (!is_float(result)) return Dtype::kInt64;
  return worker == kHostId ? promote(result, Dtype::kFloat32) : result;
}

/// A stack of matrices.
struct Matrices {
  /// A vector counts as one row on the left, and as one column on the right.
  Matrices(ArrayView given, bool is_left)
      : view(std::move(given)), is_vector(view.layout.rank() == 1) {
    auto& axes = view.layout.axes;
    if (axes.empty()) reject("does not apply to rank 0; use multiply");
    if (is_vector) axes.insert(is_left ? axes.begin() : axes.end(), {1, 0});
    batch = view.shape();
    batch.resize(batch.size() - 2);
    rows = axes[batch.size()].extent;
    columns = axes.back().extent;
  }

  ArrayView view;
  bool is_vector;
  Shape batch;
  std::int64_t rows;
  std::int64_t columns;
};

Factor to_factor(Job& job, const Matrices& matrices, const Shape& batch, Dtype dtype) {
  ArrayView view = matrices.view;
  const bool is_shared = view.layout.count_between(0, matrices.batch.size()) == 1;
  if (!is_shared) {
    Shape shape = batch;
    shape.insert(shape.end(), {matrices.rows, matrices.columns});
    view.layout = broadcast_to(view.layout, shape);
  }
  ArrayView flipped = view;
  std::iter_swap(flipped.layout.axes.end() - 2, flipped.layout.axes.end() - 1);
  const bool is_transposed = !view.layout.is_dense() && flipped.layout.is_dense();
  return {job.dense(is_transposed ? flipped : view, dtype).data(), is_transposed, is_shared};
}

void plan_matmul(Job& job) {
  const Matrices left(job.input(0), true);
  const Matrices right(job.input(1), false);
  if (left.columns != right.rows) {
    reject("cannot multiply shape {} by shape {}", to_string(job.input(0).shape()),
           to_string(job.input(1).shape()));
  }
  const Shape batch = broadcast(left.batch, right.batch);
  Shape shape = batch;
  if (!left.is_vector) shape.push_back(left.rows);
  if (!right.is_vector) shape.push_back(right.columns);

  const ArrayType type(promote(left.view.dtype, right.view.dtype), std::move(shape));
  const ArrayView result = job.result_as(0, type, {}, working_dtype(type.dtype(), job.worker()));
  if (result.count() == 0 || left.columns == 0)
    return fill_with_zeros(job.workspace().schedule(), result);

  Matmul product{result.dtype,
                 Layout::dense(batch).element_count(),
                 static_cast<std::size_t>(left.rows),
                 static_cast<std::size_t>(left.columns),
                 static_cast<std::size_t>(right.columns),
                 to_factor(job, left, batch, result.dtype),
                 to_factor(job, right, batch, result.dtype),
                 result.data()};
  if (product.right.is_shared && !product.left.is_transposed) {
    product.rows *= std::exchange(product.batch, 1);  // One tall matrix is faster than many.
  }
  job.add(product);
}

}  // namespace

void plan_op(MatmulOp /*op*/, Workspace& workspace, const Call& call) {
  for_each_job(workspace, call, plan_matmul);
}

}  // namespace tensorhold
