// How the threads of an elementwise kernel cover a loop, and reach its arrays.
//
// A thread has a *patch* of kGroups groups, each of a few neighbouring columns. In a loop of one
// level, its groups lie a block apart; otherwise they are in neighbouring rows. So each array's
// address is worked out once for the whole patch.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/core/array_type.h"
#include "engine/core/convert.h"
#include "engine/cuda/grid.cuh"

namespace tensorhold::cuda {

inline constexpr unsigned kPatchThreads = 128;
inline constexpr unsigned kGroups = 4;

/// The threads of a block, where a loop is tiled: this many across, and the rest down.
inline constexpr unsigned kTileAcross = 8;
inline constexpr unsigned kTileDown = kPatchThreads / kTileAcross;

/// A value for each element of a patch, each in the low bits of a Word.
template <class Word>
struct Values {
  static constexpr unsigned kLanes = 16 / sizeof(Word);

  Pack<Word, kLanes> groups[kGroups];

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

struct PatchedArray {
  /// Which elements of a patch one aligned access can reach.
  enum class Packing : std::uint8_t { kNone, kGroup, kColumn };

  std::byte* data;
  std::int64_t column_stride;
  std::int64_t row_stride;
  std::int64_t group_stride;
  Packing packing;
};

/// A Loop, as a kernel's argument.
struct PatchedLoop {
  enum class Order : std::uint8_t { kFlat, kRows, kTiles };

  PatchedLoop(const Elementwise& command, unsigned lanes);

  std::size_t blocks;
  Order order;
  std::uint64_t columns;
  std::uint64_t rows;
  /// The points of the levels beyond rows and columns.
  std::uint64_t planes = 1;
  /// Of a plane, in patches or in tiles.
  Divisor across;
  Divisor down;
  unsigned plane_rank;
  PatchedArray arrays[Program::kMaxArrays];
  /// Innermost first, and for each array in turn.
  Divisor plane_extents[kMaxRank - 2];
  std::int64_t plane_strides[Program::kMaxStrides];
};

inline PatchedLoop::PatchedLoop(const Elementwise& command, unsigned lanes)
    : columns(command.loop.extents.back()) {
  const Loop& loop = command.loop;
  const bool is_flat = loop.rank() == 1;
  order = is_flat ? Order::kFlat : loop.is_tiled ? Order::kTiles : Order::kRows;
  rows = is_flat ? 1 : loop.extents.end()[-2];
  plane_rank = is_flat ? 0 : static_cast<unsigned>(loop.rank() - 2);
  for (unsigned level = 0; level < plane_rank; ++level) {
    plane_extents[level] = Divisor(loop.extents[plane_rank - 1 - level]);
    planes *= plane_extents[level].value();
  }
  across = Divisor(divide_up(columns, lanes * (loop.is_tiled ? kTileAcross : 1)));
  down = Divisor(divide_up(rows, kGroups * (loop.is_tiled ? kTileDown : 1)));
  const std::size_t cells = across.value() * down.value() * planes;
  blocks = divide_up(cells, is_flat ? kPatchThreads * kGroups : loop.is_tiled ? 1 : kPatchThreads);

  for (const Step& step : command.program.steps) {
    if (step.kind == StepKind::kApply || step.kind == StepKind::kSelect) continue;
    const std::span<const std::int64_t> strides = loop.strides_of(step.array);
    std::reverse_copy(strides.begin(), strides.begin() + plane_rank,
                      plane_strides + step.array * plane_rank);
    PatchedArray& array = arrays[step.array];
    array = {command.arrays[step.array], strides.back(), is_flat ? 0 : strides.end()[-2], 0,
             PatchedArray::Packing::kNone};
    array.group_stride = is_flat ? array.column_stride * kPatchThreads * lanes : array.row_stride;

    // The level that runs along memory has a stride of 1, and all others must keep its alignment.
    const auto packs = [&](std::int64_t stride, std::int64_t count) {
      const auto is_off = [count](std::int64_t other) { return other % count != 0; };
      return stride == 1 && std::count_if(strides.begin(), strides.end(), is_off) == 1 &&
             reinterpret_cast<std::uintptr_t>(array.data) % (count * step.width) == 0;
    };
    if (packs(array.row_stride, kGroups)) array.packing = PatchedArray::Packing::kColumn;
    if (packs(array.column_stride, lanes)) array.packing = PatchedArray::Packing::kGroup;
  }
}

/// The calling thread's patch.
template <class Word>
class Patch {
 public:
  __device__ explicit Patch(const PatchedLoop& loop) : loop_(loop) {
    unsigned columns_between_groups = 0;
    unsigned groups = kGroups;
    if (loop.order == PatchedLoop::Order::kFlat) {
      column_ = (std::uint64_t{blockIdx.x} * kPatchThreads * kGroups + threadIdx.x) * kLanes;
      columns_between_groups = kPatchThreads * kLanes;
    } else {
      const bool is_tiled = loop.order == PatchedLoop::Order::kTiles;
      plane_ = is_tiled ? blockIdx.x : thread_index();
      column_ = loop.across.split(plane_);
      row_ = loop.down.split(plane_);
      column_ = (is_tiled ? column_ * kTileAcross + threadIdx.x % kTileAcross : column_) * kLanes;
      row_ = (is_tiled ? row_ * kTileDown + threadIdx.x / kTileAcross : row_) * kGroups;
      groups = plane_ < loop.planes ? remaining(row_, loop.rows, kGroups) : 0;
    }
    if (groups == kGroups &&
        column_ + (kGroups - 1) * columns_between_groups + kLanes <= loop.columns)
      return;

    present_ = 0;
#pragma unroll 1
    for (unsigned group = 0; group < groups; ++group) {
      const unsigned lanes =
          remaining(column_ + group * columns_between_groups, loop.columns, kLanes);
      present_ |= ((1U << lanes) - 1) << (group * kLanes);
      is_ragged_ |= lanes % kLanes != 0;
    }
  }

  __device__ bool is_empty() const { return present_ == 0; }

  __device__ void load(const Step& step, Values<Word>& values) const {
    const PatchedArray& array = loop_.arrays[step.array];
    visit_array(step, [&]<class T>(const T* first) {
      if (array.packing == PatchedArray::Packing::kGroup && !is_ragged_) {
        Pack<T, kLanes> packs[kGroups] = {};
#pragma unroll
        for (unsigned group = 0; group < kGroups; ++group) {
          if (has(group, 0))
            packs[group] =
                *reinterpret_cast<const Pack<T, kLanes>*>(first + group * array.group_stride);
        }
        values.for_each([&](unsigned group, unsigned lane) {
          values.at(group, lane) = packs[group].lanes[lane];
        });
      } else if (array.packing == PatchedArray::Packing::kColumn && present_ == kAllPresent) {
        Pack<T, kGroups> packs[kLanes];
#pragma unroll
        for (unsigned lane = 0; lane < kLanes; ++lane) {
          packs[lane] =
              *reinterpret_cast<const Pack<T, kGroups>*>(first + lane * array.column_stride);
        }
        values.for_each([&](unsigned group, unsigned lane) {
          values.at(group, lane) = packs[lane].lanes[group];
        });
      } else if (array.column_stride == 0) {
#pragma unroll
        for (unsigned group = 0; group < kGroups; ++group) {
          values.at(group, 0) = has(group, 0) ? first[group * array.group_stride] : 0;
        }
        values.for_each(
            [&](unsigned group, unsigned lane) { values.at(group, lane) = values.at(group, 0); });
      } else {
        values.for_each([&](unsigned group, unsigned lane) {
          values.at(group, lane) =
              has(group, lane) ? first[offset_in_patch(array, group, lane)] : 0;
        });
      }
    });
  }

  __device__ void store(const Step& step, Values<Word>& values) const {
    const PatchedArray& array = loop_.arrays[step.array];
    visit_array(step, [&]<class T>(T* first) {
      if (array.packing == PatchedArray::Packing::kGroup && !is_ragged_) {
        Pack<T, kLanes> packs[kGroups];
        values.for_each([&](unsigned group, unsigned lane) {
          packs[group].lanes[lane] = static_cast<T>(values.at(group, lane));
        });
#pragma unroll
        for (unsigned group = 0; group < kGroups; ++group) {
          if (has(group, 0))
            *reinterpret_cast<Pack<T, kLanes>*>(first + group * array.group_stride) = packs[group];
        }
      } else {
        values.for_each([&](unsigned group, unsigned lane) {
          if (has(group, lane))
            first[offset_in_patch(array, group, lane)] = static_cast<T>(values.at(group, lane));
        });
      }
    });
  }

  __device__ void list_offsets(const Step& step, Values<Word>& values) const {
    const std::int64_t first = offset_of(step.array);
    values.for_each([&](unsigned group, unsigned lane) {
      values.at(group, lane) =
          static_cast<Word>(first + offset_in_patch(loop_.arrays[step.array], group, lane));
    });
  }

 private:
  static constexpr unsigned kLanes = Values<Word>::kLanes;
  static constexpr unsigned kAllPresent = (1U << (kGroups * kLanes)) - 1;

  __device__ static unsigned remaining(std::uint64_t first, std::uint64_t end, unsigned most) {
    return first >= end ? 0 : end - first < most ? static_cast<unsigned>(end - first) : most;
  }

  __device__ static std::int64_t offset_in_patch(const PatchedArray& array, unsigned group,
                                                 unsigned lane) {
    return group * array.group_stride + lane * array.column_stride;
  }

  __device__ bool has(unsigned group, unsigned lane) const {
    return (present_ >> (group * kLanes + lane) & 1U) != 0;
  }

  __device__ std::int64_t offset_of(unsigned index) const {
    const PatchedArray& array = loop_.arrays[index];
    std::uint64_t offset = column_ * array.column_stride + row_ * array.row_stride;
    std::uint64_t rest = plane_;
#pragma unroll 1
    for (unsigned level = 0; level < loop_.plane_rank; ++level) {
      offset += loop_.plane_extents[level].split(rest) *
                loop_.plane_strides[index * loop_.plane_rank + level];
    }
    return static_cast<std::int64_t>(offset);
  }

  /// Calls `visitor` with the patch's first element in the array of a step, as unsigned bits.
  template <class Visitor>
  __device__ void visit_array(const Step& step, const Visitor& visitor) const {
    const std::int64_t offset = offset_of(step.array);
    visit_width(step.width, [&]<class T>(std::type_identity<T>) {
      if constexpr (sizeof(T) <= sizeof(Word)) {
        T* first = reinterpret_cast<T*>(loop_.arrays[step.array].data) + offset;
        __builtin_assume(__isGlobal(first));
        visitor(first);
      }
    });
  }

  const PatchedLoop& loop_;
  std::uint64_t column_ = 0;
  std::uint64_t row_ = 0;
  std::uint64_t plane_ = 0;
  /// A bit for each element that lies within the loop.
  unsigned present_ = kAllPresent;
  /// Whether some group is only partly there.
  bool is_ragged_ = false;
};

}  // namespace tensorhold::cuda
