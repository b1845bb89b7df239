#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/core/divide_up.h"
#include "engine/cpu/result_writer.h"
#include "engine/cpu/simd.h"
#include "engine/ops/loop.h"

namespace tensorhold::cpu {

/// A rectangle of a loop's points. Its columns run along the innermost level, and its rows along
/// all the others. In a buffer, its elements lie row after row.
class Tile {
 public:
  /// No tile has more elements.
  static constexpr std::size_t kCapacity = 4096;

  /// Cuts a loop into tiles.
  class Grid {
   public:
    explicit Grid(const Loop& loop);

    std::size_t size() const { return across_ * divide_up(rows_, height_); }
    std::size_t tile_elements() const { return width_ * height_; }
    std::size_t element_count() const { return rows_ * columns_; }

    Tile operator[](std::size_t index) const;

   private:
    const Loop& loop_;
    std::size_t columns_;
    std::size_t rows_ = 1;
    std::size_t width_;
    std::size_t height_;
    std::size_t across_;
  };

  /// One of the loop's arrays.
  struct Array {
    std::size_t index;
    std::byte* data;
    std::size_t width;
  };

  std::size_t size() const { return rows_ * columns_; }

  /// Where the tile's elements are, if the array has them as a buffer would; or else null.
  std::byte* find_whole(const Array& array) const;

  void load(Simd simd, const Array& array, std::byte* buffer) const;
  void store(const std::byte* buffer, const Array& array, const ResultWriter& writer) const;

  /// Lists where each element lies in an array.
  void list_offsets(std::size_t array, std::int64_t* buffer) const;

 private:
  /// Rows that are evenly spaced in an array.
  struct Patch {
    std::size_t first_row;
    std::size_t rows;
    std::int64_t offset;
    std::int64_t row_stride;
    std::int64_t column_stride;
  };

  explicit Tile(const Loop& loop) : loop_(loop) {}

  /// The longest patch that starts at one of the tile's rows.
  Patch patch_at(std::size_t array, std::size_t row) const;

  const Loop& loop_;
  std::size_t first_row_ = 0;
  std::size_t first_column_ = 0;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace tensorhold::cpu
