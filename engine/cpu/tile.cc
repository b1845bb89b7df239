#include "engine/cpu/tile.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "engine/core/convert.h"

namespace tensorhold::cpu {
namespace {

/// Small enough that the values of a short program stay in the first-level cache.
constexpr std::size_t kRunElements = 1024;

constexpr std::size_t kSquareSide = 64;

template <class T>
struct Strided {
  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  T& at(std::int64_t row, std::int64_t column) const {
    return data[(row * row_stride) + (column * column_stride)];
  }

  Strided transposed() const { return {data, column_stride, row_stride}; }
};

/// `from` runs along its rows, and `to` along its columns. The compiler turns each small square in
/// registers.
template <class T>
void copy_squares(Strided<const T> from, Strided<T> to, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kSide = 4;
  for (std::int64_t row = 0; row < rows; row += kSide) {
    for (std::int64_t column = 0; column < columns; column += kSide) {
      std::array<std::array<T, kSide>, kSide> square;
      for (std::int64_t i = 0; i < kSide; ++i) {
        std::memcpy(&square[i], &from.at(row + i, 0) + column, sizeof square[i]);
      }
      for (std::int64_t i = 0; i < kSide; ++i) {
        const std::array line = {square[0][i], square[1][i], square[2][i], square[3][i]};
        std::memcpy(&to.at(0, column + i) + row, &line, sizeof line);
      }
    }
  }
}

template <class T>
void copy_strided(Strided<const T> from, Strided<T> to, std::int64_t rows, std::int64_t columns) {
  const bool lies_across = std::abs(from.column_stride) > 1 && std::abs(from.row_stride) == 1;
  if (lies_across && from.row_stride == 1 && to.column_stride == 1 && (rows | columns) % 4 == 0) {
    return copy_squares(from.transposed(), to.transposed(), columns, rows);
  }
  if (lies_across || (columns < 8 && rows > columns)) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    if (to.column_stride == 1 && from.column_stride == 1) {
      std::copy_n(&from.at(row, 0), columns, &to.at(row, 0));
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      std::fill_n(&to.at(row, 0), columns, T{from.at(row, 0)});
    } else {
      for (std::int64_t column = 0; column < columns; ++column)
        to.at(row, column) = from.at(row, column);
    }
  }
}

}  // namespace

Tile::Grid::Grid(const Loop& loop)
    : loop_(loop),
      columns_(loop.extents.back()),
      width_(std::min(columns_, loop.is_tiled ? kSquareSide : kRunElements)),
      height_((loop.is_tiled ? kCapacity : kRunElements) / width_),
      across_(divide_up(columns_, width_)) {
  for (std::size_t level = 0; level + 1 < loop.rank(); ++level) rows_ *= loop.extents[level];
}

Tile Tile::Grid::operator[](std::size_t index) const {
  Tile tile(loop_);
  tile.first_row_ = index / across_ * height_;
  tile.first_column_ = index % across_ * width_;
  tile.rows_ = std::min(height_, rows_ - tile.first_row_);
  tile.columns_ = std::min(width_, columns_ - tile.first_column_);
  return tile;
}

Tile::Patch Tile::patch_at(std::size_t array, std::size_t row) const {
  const std::span<const std::int64_t> strides = loop_.strides_of(array);
  Patch patch{row, rows_ - row, static_cast<std::int64_t>(first_column_) * strides.back(), 0,
              strides.back()};
  auto rest = static_cast<std::int64_t>(first_row_ + row);
  for (std::size_t level = loop_.rank() - 1; level-- > 0;) {
    const std::int64_t extent = loop_.extents[level];
    const std::int64_t index = level == 0 ? rest : rest % extent;
    rest = level == 0 ? 0 : rest / extent;
    patch.offset += index * strides[level];
    if (level + 2 == loop_.rank()) {
      patch.row_stride = strides[level];
      patch.rows = std::min<std::size_t>(patch.rows, extent - index);
    }
  }
  return patch;
}

std::byte* Tile::find_whole(const Array& array) const {
  const Patch patch = patch_at(array.index, 0);
  const bool is_whole = patch.rows == rows_ && patch.column_stride == 1 &&
                        (rows_ == 1 || std::cmp_equal(patch.row_stride, columns_));
  return is_whole ? array.data + (patch.offset * static_cast<std::int64_t>(array.width)) : nullptr;
}

void Tile::load(Simd simd, const Array& array, std::byte* buffer) const {
  visit_width(array.width, [&]<class T>(std::type_identity<T>) {
    const auto columns = static_cast<std::int64_t>(columns_);
    for (std::size_t row = 0; row < rows_;) {
      const Patch patch = patch_at(array.index, row);
      const Strided<const T> from{reinterpret_cast<const T*>(array.data) + patch.offset,
                                  patch.row_stride, patch.column_stride};
      const Strided<T> to{reinterpret_cast<T*>(buffer) + (row * columns_), columns, 1};
      const auto rows = static_cast<std::int64_t>(patch.rows);
      // Narrow stores would stall the wide loads that follow.
      vectorized(simd, [=] { copy_strided(from, to, rows, columns); });
      row += patch.rows;
    }
  });
}

void Tile::store(const std::byte* buffer, const Array& array, const ResultWriter& writer) const {
  if (std::byte* whole = find_whole(array))
    return writer.write(whole, buffer, size() * array.width);
  visit_width(array.width, [&]<class T>(std::type_identity<T>) {
    const auto columns = static_cast<std::int64_t>(columns_);
    for (std::size_t row = 0; row < rows_;) {
      const Patch patch = patch_at(array.index, row);
      const Strided<const T> from{reinterpret_cast<const T*>(buffer) + (row * columns_), columns,
                                  1};
      const Strided<T> to{reinterpret_cast<T*>(array.data) + patch.offset, patch.row_stride,
                          patch.column_stride};
      const auto rows = static_cast<std::int64_t>(patch.rows);
      if (patch.column_stride == 1 && columns_ >= kSquareSide) {
        for (std::int64_t i = 0; i < rows; ++i) {
          writer.write(reinterpret_cast<std::byte*>(&to.at(i, 0)),
                       reinterpret_cast<const std::byte*>(&from.at(i, 0)), columns_ * sizeof(T));
        }
      } else {
        copy_strided(from, to, rows, columns);
      }
      row += patch.rows;
    }
  });
}

void Tile::list_offsets(std::size_t array, std::int64_t* buffer) const {
  for (std::size_t row = 0; row < rows_; ++row) {
    const Patch patch = patch_at(array, row);
    for (std::size_t column = 0; column < columns_; ++column) {
      *buffer++ = patch.offset + (static_cast<std::int64_t>(column) * patch.column_stride);
    }
  }
}

}  // namespace tensorhold::cpu
