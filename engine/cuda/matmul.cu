// The products that cuBLAS does not take. A block computes one square of the result, from squares
// of the factors that it holds in shared memory.
#include "engine/cuda/blas.h"
#include "engine/cuda/grid.cuh"

namespace tensorhold::cuda {
namespace {

constexpr unsigned kSide = 32;
constexpr unsigned kThreadRows = kBlockThreads / kSide;

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    multiply(const Matmul product, const Divisor across, const Divisor down) {
  using Sum = ProductAccumulator<T>;
  __shared__ Sum left_square[kSide][kSide];
  __shared__ Sum right_square[kSide][kSide];
  const unsigned x = threadIdx.x % kSide;
  std::uint64_t matrix = blockIdx.x;
  const std::size_t column = across.split(matrix) * kSide + x;
  const std::size_t first_row = down.split(matrix) * kSide;
  const MatrixOf<T> left = matrix_of<T>(product.left, matrix, product.rows, product.depth);
  const MatrixOf<T> right = matrix_of<T>(product.right, matrix, product.depth, product.columns);

  // Calls `visitor(i, y)` for the thread's rows of a square.
  const auto for_each_row = [](const auto& visitor) {
#pragma unroll
    for (unsigned i = 0; i < kSide / kThreadRows; ++i)
      visitor(i, i * kThreadRows + threadIdx.x / kSide);
  };
  Sum sums[kSide / kThreadRows] = {};
  for (std::size_t first = 0; first < product.depth; first += kSide) {
    for_each_row([&](unsigned, unsigned y) {
      const bool has_left = first_row + y < product.rows && first + x < product.depth;
      const bool has_right = first + y < product.depth && column < product.columns;
      left_square[y][x] = has_left ? widen<Sum>(left.at(first_row + y, first + x)) : 0;
      right_square[y][x] = has_right ? widen<Sum>(right.at(first + y, column)) : 0;
    });
    __syncthreads();
#pragma unroll 8
    for (unsigned k = 0; k < kSide; ++k) {
      for_each_row(
          [&](unsigned i, unsigned y) { sums[i] += left_square[y][k] * right_square[k][x]; });
    }
    __syncthreads();
  }
  T* result = reinterpret_cast<T*>(product.destination) + matrix * product.rows * product.columns;
  for_each_row([&](unsigned i, unsigned y) {
    if (first_row + y < product.rows && column < product.columns) {
      result[(first_row + y) * product.columns + column] = convert<T>(sums[i]);
    }
  });
}

}  // namespace

void launch(const Queue& queue, const Matmul& product) {
  if (queue.blas.try_launch(queue, product)) return;
  const Divisor across(divide_up(product.columns, kSide));
  const Divisor down(divide_up(product.rows, kSide));
  visit_factor_type(product.dtype, [&]<class T>(std::type_identity<T>) {
    start(queue, multiply<T>, {product.batch * down.value() * across.value()}, product, across,
          down);
  });
}

}  // namespace tensorhold::cuda
