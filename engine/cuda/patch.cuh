// How the threads of an elementwise kernel cover a loop, and reach its arrays.
//
// The loop's innermost level gives columns, the next rows, and the others planes. A block is a box
// of threads in those three directions. Each thread has a *patch* of kGroups evenly spaced groups,
// each of a few neighbouring columns; so an array's address is worked out once for the whole patch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/core/array_type.h"
#include "engine/core/convert.h"
#include "engine/cuda/grid.cuh"

namespace tensorhold::cuda {

inline constexpr unsigned kPatchThreadBits = 7;
inline constexpr unsigned kPatchThreads = 1U << kPatchThreadBits;
inline constexpr unsigned kGroups = 4;

/// A value for each element of a patch, each in the low bits of a Word.
template <class Word>
struct Values {
  static constexpr unsigned kLanes = 16 / sizeof(Word);
  using Group = Pack<Word, kLanes>;

  Group groups[kGroups];

  /// Calls `visitor(group, lane)` for each.
  template <class Visitor>
  __device__ static void for_each(const Visitor& visitor) {
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group) {
#pragma unroll
      for (unsigned lane = 0; lane < kLanes; ++lane) visitor(group, lane);
    }
  }

  __device__ Word& at(unsigned group, unsigned lane) { return groups[group].lanes[lane]; }
};

/// A Pack that holds small elements several to a register.
template <class T, unsigned kCount>
struct Packed {
  using Unit = Unsigned<std::max(sizeof(T), std::min<std::size_t>(sizeof(T) * kCount, 4))>;
  static constexpr unsigned kInUnit = sizeof(Unit) / sizeof(T);

  Pack<Unit, kCount / kInUnit> units;

  /// In the low bits of the result.
  __device__ Unit get(unsigned i) const {
    return units.lanes[i / kInUnit] >> (i % kInUnit * 8 * sizeof(T));
  }
};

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

/// A Loop, as a kernel's argument.
struct PatchedLoop {
  PatchedLoop(const Loop& loop, unsigned lanes);

  /// Fills in one of the arrays, whose elements take `width` bytes.
  Packing add_array(const Elementwise& command, unsigned index, std::int64_t width, unsigned lanes);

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
  for (unsigned level = 0; level < plane_rank; ++level) {
    plane_extents[level] = Divisor(loop.extents[plane_rank - 1 - level]);
    planes *= plane_extents[level].value();
  }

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
  for (unsigned level = 0; level < plane_rank; ++level) {
    plane_strides[index * plane_rank + level] = strides[plane_rank - 1 - level] * width;
  }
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

/// The calling thread's patch in one array. It is worked out anew for each access, since that costs
/// less than the registers to keep it.
template <class Word>
class Patch {
 public:
  __device__ Patch(const PatchedLoop& loop, unsigned index)
      : loop_(loop), array_(loop.arrays[index]) {
    // These reads are opaque, so that the compiler does not keep what follows from them either.
    unsigned thread = 0;
    unsigned block = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
    first_ = array_.data;
    std::int64_t column = 0;
    if (loop.is_flat) {
      column = std::int64_t{block} * (kPatchThreads * kGroups * kLanes) + thread * kLanes;
    } else {
      const auto take_bits = [&thread](unsigned bits) {
        return std::exchange(thread, thread >> bits) & ((1U << bits) - 1);
      };
      column = std::int64_t{loop.blocks_across.split(block)} * loop.block_columns +
               take_bits(loop.across_bits) * kLanes;
      const std::int64_t row = std::int64_t{loop.blocks_down.split(block)} * loop.block_rows +
                               take_bits(loop.down_bits) * loop.thread_rows;
      std::uint64_t plane =
          (std::uint64_t{block} << (kPatchThreadBits - loop.across_bits - loop.down_bits)) + thread;
      rows_left_ = plane < loop.planes ? at_most_far(loop.rows - row) : 0;
      first_ += row * array_.row_stride;
#pragma unroll 1
      for (unsigned level = 0; level < loop.plane_rank; ++level) {
        first_ += static_cast<std::int64_t>(loop.plane_extents[level].split(plane)) *
                  loop.plane_strides[index * loop.plane_rank + level];
      }
    }
    columns_left_ = at_most_far(loop.columns - column);
    first_ += column * array_.column_stride;
  }

  /// Reads elements as unsigned bits.
  template <class T>
  __device__ void load(Packing packing, Values<Word>& values) const {
    if (packing == Packing::kGroup && has_whole_groups()) {
      Packed<T, kLanes> packs[kGroups] = {};
      for_each_group([&](unsigned group) { packs[group] = at<Packed<T, kLanes>>(group, 0); });
      values.for_each(
          [&](unsigned group, unsigned lane) { values.at(group, lane) = packs[group].get(lane); });
    } else if (packing == Packing::kLane && has(kGroups - 1, kLanes - 1)) {
      Packed<T, kGroups> packs[kLanes];
#pragma unroll
      for (unsigned lane = 0; lane < kLanes; ++lane) packs[lane] = at<Packed<T, kGroups>>(0, lane);
      values.for_each(
          [&](unsigned group, unsigned lane) { values.at(group, lane) = packs[lane].get(group); });
    } else if (packing == Packing::kBroadcast) {
      for_each_group([&](unsigned group) { values.at(group, 0) = at<T>(group, 0); });
      values.for_each(
          [&](unsigned group, unsigned lane) { values.at(group, lane) = values.at(group, 0); });
    } else {
      values.for_each([&](unsigned group, unsigned lane) {
        if (has(group, lane)) values.at(group, lane) = at<T>(group, lane);
      });
    }
  }

  template <class T>
  __device__ void store(Packing packing, Values<Word>& values) const {
    if (packing == Packing::kGroup && has_whole_groups()) {
      for_each_group([&](unsigned group) {
        Pack<T, kLanes> pack;
#pragma unroll
        for (unsigned lane = 0; lane < kLanes; ++lane)
          pack.lanes[lane] = static_cast<T>(values.at(group, lane));
        at<Pack<T, kLanes>>(group, 0) = pack;
      });
    } else {
      values.for_each([&](unsigned group, unsigned lane) {
        if (has(group, lane)) at<T>(group, lane) = static_cast<T>(values.at(group, lane));
      });
    }
  }

  /// For an array of one byte to the element, at address 0.
  __device__ void list_offsets(Values<Word>& values) const {
    values.for_each([&](unsigned group, unsigned lane) {
      values.at(group, lane) =
          static_cast<Word>(reinterpret_cast<std::uintptr_t>(first_) + offset_of(group, lane));
    });
  }

 private:
  static constexpr unsigned kLanes = Values<Word>::kLanes;

  /// Beyond the reach of any patch, and a multiple of kLanes.
  static constexpr int kFar = kPatchThreads * kGroups * kLanes;

  __device__ static int at_most_far(std::int64_t left) {
    return left < kFar ? static_cast<int>(left) : kFar;
  }

  __device__ bool has(unsigned group, unsigned lane) const {
    return static_cast<int>(group * loop_.group_columns + lane) < columns_left_ &&
           static_cast<int>(group * loop_.group_rows) < rows_left_;
  }

  /// Whether each group lies wholly within the loop, or wholly outside it.
  __device__ bool has_whole_groups() const { return (columns_left_ & (kLanes - 1)) == 0; }

  template <class Visitor>
  __device__ void for_each_group(const Visitor& visitor) const {
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group) {
      if (has(group, 0)) visitor(group);
    }
  }

  __device__ std::int64_t offset_of(unsigned group, unsigned lane) const {
    return group * array_.group_stride + lane * array_.column_stride;
  }

  template <class T>
  __device__ T& at(unsigned group, unsigned lane) const {
    T* element = reinterpret_cast<T*>(first_ + offset_of(group, lane));
    __builtin_assume(__isGlobal(element));
    return *element;
  }

  const PatchedLoop& loop_;
  const PatchedArray& array_;
  std::byte* first_;
  int columns_left_;
  int rows_left_ = 1;
};

}  // namespace tensorhold::cuda
