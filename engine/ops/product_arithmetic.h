// What the matrix products of both backends share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "engine/core/convert.h"

namespace tensorhold {

/// One side of a batch of products.
struct Factor {
  const std::byte* data;
  /// Whether each matrix is stored column by column.
  bool is_transposed;
  /// Whether one matrix serves the whole batch.
  bool is_shared;
};

template <class T>
struct MatrixOf {
  const T* data;
  std::size_t row_stride;
  std::size_t column_stride;

  TENSORHOLD_PORTABLE const T& at(std::size_t row, std::size_t column) const {
    return data[(row * row_stride) + (column * column_stride)];
  }

  /// The part that starts at an element.
  TENSORHOLD_PORTABLE MatrixOf from(std::size_t row, std::size_t column) const {
    return {&at(row, column), row_stride, column_stride};
  }
};

template <class T>
TENSORHOLD_PORTABLE MatrixOf<T> matrix_of(const Factor& factor, std::size_t index, std::size_t rows,
                                          std::size_t columns) {
  const T* data =
      reinterpret_cast<const T*>(factor.data) + (factor.is_shared ? 0 : index * rows * columns);
  return factor.is_transposed ? MatrixOf<T>{data, 1, rows} : MatrixOf<T>{data, columns, 1};
}

template <class T>
using ProductAccumulator = std::conditional_t<HalfFloat<T>, float, T>;

/// Calls `visitor(std::type_identity<T>{})` with a float's element type, or else with uint64.
template <class Visitor>
void visit_factor_type(Dtype dtype, const Visitor& visitor) {
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    visitor(std::type_identity<std::conditional_t<FloatElement<T>, T, std::uint64_t>>{});
  });
}

}  // namespace tensorhold
