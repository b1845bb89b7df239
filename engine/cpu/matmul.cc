// The team's threads each take blocks of the product. OpenBLAS multiplies a block if it can, on the
// thread that calls it, so the result does not depend on the number of threads.
#include <cblas.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "engine/cpu/kernels.h"
#include "engine/device/shared_library.h"
#include "engine/ops/product_arithmetic.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kBlockRows = 256;
constexpr std::size_t kBlockColumns = 512;

/// Multiplications that are worth handing to another thread.
constexpr std::size_t kGrainProducts = std::size_t{1} << 20U;

template <class T>
struct Block {
  MatrixOf<T> left;
  MatrixOf<T> right;
  T* result;
  std::size_t rows;
  std::size_t columns;
};

using Gemms = std::pair<decltype(&cblas_sgemm), decltype(&cblas_dgemm)>;

/// Linked, OpenBLAS would start threads before main has blocked their signals, and its thread-local
/// data would overflow the small stacks of the metrics server.
std::optional<Gemms> load_blas() {
  const SharedLibrary file("libopenblas.so.0");
  Gemms gemms;
  decltype(&openblas_set_num_threads) set_threads = nullptr;
  if (!file.find(gemms.first, "cblas_sgemm") || !file.find(gemms.second, "cblas_dgemm") ||
      !file.find(set_threads, "openblas_set_num_threads")) {
    return std::nullopt;
  }
  set_threads(1);
  return gemms;
}

/// Null if OpenBLAS is not installed, or cannot do this product.
const Gemms* blas_for(const Matmul& product) {
  if (!std::in_range<blasint>(std::max({product.rows, product.depth, product.columns})))
    return nullptr;
  static const std::optional<Gemms> gemms = load_blas();
  return gemms ? &*gemms : nullptr;
}

template <std::floating_point T>
void multiply_with_blas(const Gemms& gemms, const Matmul& product, const Block<T>& block) {
  const auto size = [](std::size_t value) { return static_cast<blasint>(value); };
  const auto order = [](const Factor& factor) {
    return factor.is_transposed ? CblasTrans : CblasNoTrans;
  };
  const auto pitch = [&](const MatrixOf<T>& matrix) {
    return size(std::max(matrix.row_stride, matrix.column_stride));
  };
  const auto gemm = std::get<std::same_as<T, float> ? 0 : 1>(gemms);
  // An OpenBLAS that is built on OpenMP goes by this, and would give the thread a team of its own.
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  gemm(CblasRowMajor, order(product.left), order(product.right), size(block.rows),
       size(block.columns), size(product.depth), 1, block.left.data, pitch(block.left),
       block.right.data, pitch(block.right), 0, block.result, size(product.columns));
  omp_set_num_threads(threads);
}

template <class T>
void multiply_with_loops(Simd simd, const Matmul& product, const Block<T>& block) {
  using Sum = ProductAccumulator<T>;
  vectorized(simd, [&] {
    for (std::size_t row = 0; row < block.rows; ++row) {
      std::array<Sum, kBlockColumns> sums{};
      for (std::size_t k = 0; k < product.depth; ++k) {
        const auto factor = widen<Sum>(block.left.at(row, k));
        for (std::size_t column = 0; column < block.columns; ++column) {
          sums[column] += factor * widen<Sum>(block.right.at(k, column));
        }
      }
      std::transform(sums.begin(), sums.begin() + block.columns,
                     block.result + (row * product.columns), convert<T, Sum>);
    }
  });
}

template <class T>
void multiply(const Processor& processor, const Matmul& product) {
  const std::size_t down = divide_up(product.rows, kBlockRows);
  const std::size_t across = divide_up(product.columns, kBlockColumns);
  const std::size_t block_size =
      std::min(product.rows, kBlockRows) * std::min(product.columns, kBlockColumns);
  const std::size_t grain = std::max<std::size_t>(kGrainProducts / block_size / product.depth, 1);
  processor.team.for_ranges(
      product.batch * down * across, grain, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          const std::size_t matrix = i / across / down;
          const std::size_t row = i / across % down * kBlockRows;
          const std::size_t column = i % across * kBlockColumns;
          const Block<T> block{
              matrix_of<T>(product.left, matrix, product.rows, product.depth).from(row, 0),
              matrix_of<T>(product.right, matrix, product.depth, product.columns).from(0, column),
              reinterpret_cast<T*>(product.destination) +
                  (((matrix * product.rows) + row) * product.columns) + column,
              std::min(kBlockRows, product.rows - row),
              std::min(kBlockColumns, product.columns - column)};
          if constexpr (std::floating_point<T>) {
            if (const Gemms* gemms = blas_for(product)) {
              multiply_with_blas(*gemms, product, block);
              continue;
            }
          }
          multiply_with_loops(processor.simd, product, block);
        }
      });
}

}  // namespace

void run(const Processor& processor, const Matmul& product) {
  visit_factor_type(product.dtype,
                    [&]<class T>(std::type_identity<T>) { multiply<T>(processor, product); });
}

}  // namespace tensorhold::cpu
