// How the threads of an elementwise kernel cover a loop.
//
// The loop's innermost level gives columns, the next rows, and the others planes. A block is a box
// of threads in those three directions. Each thread has a *patch* of kGroups evenly spaced groups,
// each of a few neighbouring columns; so an array's address is worked out once for the whole patch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "engine/core/array_type.h"
#include "engine/cuda/block_index.cuh"

namespace tensorhold::cuda {

inline constexpr unsigned kPatchThreadBits = 7;
inline constexpr unsigned kPatchThreads = 1U << kPatchThreadBits;
inline constexpr unsigned kGroups = 4;

/// Which elements of a patch one access can reach.
enum class Packing : std::uint8_t {
  /// One at a time.
  kNone,
  /// A group.
  kGroup,
  /// The same lane of every group, as in a transposed array.
  kLane,
  /// A group, whose columns are all the same element.
  kBroadcast,
};

/// Strides are in bytes.
struct PatchedArray {
  std::byte* data;
  std::int64_t column_stride;
  std::int64_t group_stride;
  std::int64_t row_stride;
};

/// The first element of a patch, which may lie outside the loop.
struct Corner {
  std::int64_t column;
  std::int64_t row;
  std::uint64_t plane;
};

/// A Loop, as a kernel's argument.
struct PatchedLoop {
  PatchedLoop(const Loop& loop, unsigned lanes);

  /// Fills in one of the arrays, whose elements take `width` bytes.
  Packing add_array(const Elementwise& command, unsigned index, std::int64_t width, unsigned lanes);

  __device__ Corner corner_of(unsigned block, unsigned thread, unsigned lanes) const;

  std::int64_t columns;
  std::int64_t rows = 1;
  std::uint64_t planes = 1;
  unsigned plane_rank = 0;
  bool is_flat;
  /// A block is 2^across_bits threads wide, and 2^down_bits high.
  unsigned across_bits;
  unsigned down_bits;
  /// From one group to the next; one of them is 0.
  unsigned group_columns = 0;
  unsigned group_rows = 0;
  /// From one thread to the next below it, and from one block to the next.
  unsigned thread_rows = 1;
  unsigned block_columns;
  unsigned block_rows;
  BasicDivisor<unsigned> blocks_across;
  BasicDivisor<unsigned> blocks_down;
  std::size_t blocks;
  PatchedArray arrays[Program::kMaxArrays];
};

/// The flat loops of a batch, which differ in their lengths and addresses alone.
struct ListedLoops {
  /// Null outside a batch.
  const std::int64_t* columns;
  /// `array_count` for each loop.
  std::byte* const* arrays;
  unsigned array_count;
  BlockIndex index;
};

/// A PatchedLoop with its planes, which take most of the room. A smaller argument launches sooner.
struct PlanedLoop : PatchedLoop {
  PlanedLoop(const Loop& loop, unsigned lanes) : PatchedLoop(loop, lanes) {
    for (unsigned level = 0; level < plane_rank; ++level)
      plane_extents[level] = Divisor(loop.extents[plane_rank - 1 - level]);
  }

  Packing add_array(const Elementwise& command, unsigned index, std::int64_t width,
                    unsigned lanes) {
    const std::span<const std::int64_t> strides = command.loop.strides_of(index);
    for (unsigned level = 0; level < plane_rank; ++level) {
      plane_strides[index * plane_rank + level] = strides[plane_rank - 1 - level] * width;
    }
    return PatchedLoop::add_array(command, index, width, lanes);
  }

  ListedLoops listed{};
  /// Innermost first, and for each array in turn.
  Divisor plane_extents[kMaxRank - 2];
  std::int64_t plane_strides[Program::kMaxStrides];
};

inline PatchedLoop::PatchedLoop(const Loop& loop, unsigned lanes)
    : columns(loop.extents.back()), is_flat(loop.rank() == 1) {
  if (!is_flat) {
    rows = loop.extents.end()[-2];
    plane_rank = static_cast<unsigned>(loop.rank() - 2);
  }
  for (unsigned level = 0; level < plane_rank; ++level) planes *= loop.extents[level];

  // Groups lie along a row if it is long. In a tiled loop they are neighbouring rows, and a block
  // reaches 128 bytes across, and further down.
  const auto bits_for = [](std::size_t threads, unsigned most) {
    return std::min<unsigned>(std::bit_width(threads - 1), most);
  };
  const std::size_t packs = divide_up(columns, lanes);
  const bool is_wide = is_flat || (!loop.is_tiled && packs > kWarpThreads);
  across_bits = is_flat ? kPatchThreadBits
                : loop.is_tiled
                    ? bits_for(packs, 3)
                    : bits_for(divide_up(packs, is_wide ? kGroups : 1), kPatchThreadBits);
  down_bits = bits_for(divide_up(rows, is_wide ? 1 : kGroups), kPatchThreadBits - across_bits);
  block_columns = (lanes << across_bits) * (is_wide ? kGroups : 1);
  block_rows = (1U << down_bits) * (is_wide ? 1 : kGroups);
  if (is_wide) {
    group_columns = lanes << across_bits;
  } else if (loop.is_tiled) {
    group_rows = 1;
    thread_rows = kGroups;
  } else {
    group_rows = 1U << down_bits;
  }

  const std::size_t across = divide_up(columns, block_columns);
  const std::size_t down = divide_up(rows, block_rows);
  blocks = across * down * divide_up(planes, kPatchThreads >> (across_bits + down_bits));
  blocks_across = BasicDivisor(static_cast<unsigned>(across));
  blocks_down = BasicDivisor(static_cast<unsigned>(down));
}

inline Packing PatchedLoop::add_array(const Elementwise& command, unsigned index,
                                      std::int64_t width, unsigned lanes) {
  const std::span<const std::int64_t> strides = command.loop.strides_of(index);
  const std::int64_t across = strides.back();
  const std::int64_t down = is_flat ? 0 : strides.end()[-2];
  std::byte* data = command.arrays[index];
  arrays[index] = {data, across * width, (across * group_columns + down * group_rows) * width,
                   down * width};

  // One level runs along memory, and all the others must keep its alignment.
  const auto packs = [&](std::int64_t stride, std::int64_t count) {
    const auto is_off = [count](std::int64_t other) { return other % count != 0; };
    return stride == 1 && std::count_if(strides.begin(), strides.end(), is_off) == 1 &&
           reinterpret_cast<std::uintptr_t>(data) % (count * width) == 0;
  };
  if (packs(across, lanes)) return Packing::kGroup;
  if (thread_rows == kGroups && packs(down, kGroups)) return Packing::kLane;
  return across == 0 ? Packing::kBroadcast : Packing::kNone;
}

__device__ inline Corner PatchedLoop::corner_of(unsigned block, unsigned thread,
                                                unsigned lanes) const {
  if (is_flat)
    return {std::int64_t{block} * (kPatchThreads * kGroups * lanes) + thread * lanes, 0, 0};
  const auto take_bits = [&thread](unsigned bits) {
    return std::exchange(thread, thread >> bits) & ((1U << bits) - 1);
  };
  const std::int64_t column =
      std::int64_t{blocks_across.split(block)} * block_columns + take_bits(across_bits) * lanes;
  const std::int64_t row =
      std::int64_t{blocks_down.split(block)} * block_rows + take_bits(down_bits) * thread_rows;
  return {column, row,
          (std::uint64_t{block} << (kPatchThreadBits - across_bits - down_bits)) + thread};
}

}  // namespace tensorhold::cuda
