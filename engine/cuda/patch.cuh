// A thread's accesses to its patch of an array.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "engine/core/convert.h"
#include "engine/cuda/patched_loop.cuh"

namespace tensorhold::cuda {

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

template <class T>
__device__ T& global_at(std::byte* address) {
  return *reinterpret_cast<T*>(in_global(address));
}

/// Accesses that move whole groups of elements of type T, as unsigned bits. `has(group)` says which
/// groups lie within the loop.
template <class T, class Word, class Has>
struct GroupAccess {
  static constexpr unsigned kLanes = Values<Word>::kLanes;

  std::byte* first;
  std::int64_t stride;
  Has has;

  __device__ void load(Values<Word>& values) const {
    Packed<T, kLanes> packs[kGroups] = {};
    for_each(
        [&](unsigned group, std::byte* at) { packs[group] = global_at<Packed<T, kLanes>>(at); });
    values.for_each(
        [&](unsigned group, unsigned lane) { values.at(group, lane) = packs[group].get(lane); });
  }

  __device__ void broadcast(Values<Word>& values) const {
    Word elements[kGroups] = {};
    for_each([&](unsigned group, std::byte* at) { elements[group] = global_at<T>(at); });
    values.for_each(
        [&](unsigned group, unsigned lane) { values.at(group, lane) = elements[group]; });
  }

  __device__ void store(Values<Word>& values) const {
    Pack<T, kLanes> packs[kGroups];
    values.for_each([&](unsigned group, unsigned lane) {
      packs[group].lanes[lane] = static_cast<T>(values.at(group, lane));
    });
    for_each([&](unsigned group, std::byte* at) {
      if constexpr (sizeof(T) == 2 && kLanes == 4) {
        // To keep these out of the cache makes a cast up to 2% quicker; wider stores lose by it.
        __stcs(&global_at<uint2>(at), std::bit_cast<uint2>(packs[group]));
      } else {
        global_at<Pack<T, kLanes>>(at) = packs[group];
      }
    });
  }

  template <class Visitor>
  __device__ void for_each(const Visitor& visitor) const {
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group) {
      if (has(group)) visitor(group, first + group * stride);
    }
  }
};

/// For a loop of up to two levels, whose arrays all move in whole groups.
template <class Word>
class PlainPatch {
 public:
  using Loop = PatchedLoop;

  static bool suits(const PatchedLoop& loop) {
    return loop.plane_rank == 0 && loop.columns % kLanes == 0 &&
           std::max(loop.columns, loop.rows) <= std::numeric_limits<int>::max();
  }

  static bool suits(Packing packing) {
    return packing == Packing::kGroup || packing == Packing::kBroadcast;
  }

  __device__ explicit PlainPatch(const PatchedLoop& loop) : loop_(loop) {
    const Corner corner = loop.corner_of(blockIdx.x, threadIdx.x, kLanes);
    column_ = static_cast<unsigned>(corner.column);
    row_ = static_cast<unsigned>(corner.row);
#pragma unroll
    for (unsigned group = 0; group < kGroups; ++group) {
      const bool is_inside =
          column_ + group * loop.group_columns < static_cast<unsigned>(loop.columns) &&
          row_ + group * loop.group_rows < static_cast<unsigned>(loop.rows);
      groups_ += is_inside && corner.plane == 0 ? 1 : 0;
    }
  }

  template <class T>
  __device__ void load(unsigned array, Packing packing, Values<Word>& values) const {
    if (packing == Packing::kGroup) return access<T>(array).load(values);
    access<T>(array).broadcast(values);
  }

  template <class T>
  __device__ void store(unsigned array, Packing /*packing*/, Values<Word>& values) const {
    access<T>(array).store(values);
  }

 private:
  static constexpr unsigned kLanes = Values<Word>::kLanes;

  template <class T>
  __device__ auto access(unsigned index) const {
    const PatchedArray& array = loop_.arrays[index];
    const auto has = [groups = groups_](unsigned group) { return group < groups; };
    return GroupAccess<T, Word, decltype(has)>{
        array.data + column_ * array.column_stride + row_ * array.row_stride, array.group_stride,
        has};
  }

  const PatchedLoop& loop_;
  unsigned column_;
  unsigned row_;
  unsigned groups_ = 0;
};

/// For any loop. It finds its place anew for each access, which costs less than the registers to
/// keep it.
template <class Word>
class GeneralPatch {
 public:
  using Loop = PlanedLoop;

  static bool suits(const PlanedLoop& /*loop*/) { return true; }
  static bool suits(Packing /*packing*/) { return true; }

  __device__ explicit GeneralPatch(const PlanedLoop& loop) : loop_(loop) {
    const ListedLoops& listed = loop.listed;
    if (listed.columns == nullptr) return;
    const auto [command, block] = listed.index.find(blockIdx.x);
    if (threadIdx.x < listed.array_count) {
      own_loop().arrays[threadIdx.x] =
          listed.arrays[std::size_t{command} * listed.array_count + threadIdx.x];
    }
    if (threadIdx.x == 0) {
      own_loop().columns = listed.columns[command];
      own_loop().block = block;
    }
    __syncthreads();
  }

  template <class T>
  __device__ void load(unsigned array, Packing packing, Values<Word>& values) const {
    const Place place = find(array);
    if (packing == Packing::kGroup && place.has_whole_groups())
      return place.template groups<T>().load(values);
    if (packing == Packing::kBroadcast) return place.template groups<T>().broadcast(values);
    if (packing == Packing::kLane && place.has(kGroups - 1, kLanes - 1)) {
      Packed<T, kGroups> packs[kLanes];
#pragma unroll
      for (unsigned lane = 0; lane < kLanes; ++lane)
        packs[lane] = global_at<Packed<T, kGroups>>(place.address(0, lane));
      return values.for_each(
          [&](unsigned group, unsigned lane) { values.at(group, lane) = packs[lane].get(group); });
    }
    values.for_each([&](unsigned group, unsigned lane) {
      if (place.has(group, lane)) values.at(group, lane) = global_at<T>(place.address(group, lane));
    });
  }

  template <class T>
  __device__ void store(unsigned array, Packing packing, Values<Word>& values) const {
    const Place place = find(array);
    if (packing == Packing::kGroup && place.has_whole_groups())
      return place.template groups<T>().store(values);
    values.for_each([&](unsigned group, unsigned lane) {
      if (place.has(group, lane))
        global_at<T>(place.address(group, lane)) = static_cast<T>(values.at(group, lane));
    });
  }

  /// For an array of one byte to the element, at address 0.
  __device__ void list_offsets(unsigned array, Values<Word>& values) const {
    const Place place = find(array);
    values.for_each([&](unsigned group, unsigned lane) {
      values.at(group, lane) = reinterpret_cast<std::uintptr_t>(place.address(group, lane));
    });
  }

 private:
  static constexpr unsigned kLanes = Values<Word>::kLanes;

  /// The block's own among the loops of a batch.
  struct OwnLoop {
    std::byte* arrays[Program::kMaxArrays];
    std::int64_t columns;
    unsigned block;
  };

  __device__ static OwnLoop& own_loop() {
    __shared__ OwnLoop own;
    return own;
  }

  /// The patch in one array.
  struct Place {
    const PlanedLoop& loop;
    const PatchedArray& array;
    std::byte* first;
    int columns_left;
    int rows_left;

    __device__ bool has(unsigned group, unsigned lane) const {
      return static_cast<int>(group * loop.group_columns + lane) < columns_left &&
             static_cast<int>(group * loop.group_rows) < rows_left;
    }

    /// Whether each group lies wholly within the loop, or wholly outside it.
    __device__ bool has_whole_groups() const { return (columns_left & (kLanes - 1)) == 0; }

    __device__ std::byte* address(unsigned group, unsigned lane) const {
      return first + group * array.group_stride + lane * array.column_stride;
    }

    template <class T>
    __device__ auto groups() const {
      const auto has_group = [this](unsigned group) { return has(group, 0); };
      return GroupAccess<T, Word, decltype(has_group)>{first, array.group_stride, has_group};
    }
  };

  __device__ static int within_reach(std::int64_t left) {
    constexpr int kReach = kPatchThreads * kGroups * kLanes;
    return left < kReach ? static_cast<int>(left) : kReach;
  }

  __device__ Place find(unsigned index) const {
    // These reads are opaque, so that the compiler does not keep what follows from them.
    unsigned thread = 0;
    unsigned block = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
    const PatchedArray& array = loop_.arrays[index];
    const bool is_listed = loop_.listed.columns != nullptr;
    std::byte* data = is_listed ? own_loop().arrays[index] : array.data;
    Corner corner = loop_.corner_of(is_listed ? own_loop().block : block, thread, kLanes);
    Place place{loop_, array,
                data + corner.column * array.column_stride + corner.row * array.row_stride,
                within_reach((is_listed ? own_loop().columns : loop_.columns) - corner.column),
                corner.plane < loop_.planes ? within_reach(loop_.rows - corner.row) : 0};
#pragma unroll 1
    for (unsigned level = 0; level < loop_.plane_rank; ++level) {
      const auto step = static_cast<std::int64_t>(loop_.plane_extents[level].split(corner.plane));
      place.first += step * loop_.plane_strides[index * loop_.plane_rank + level];
    }
    return place;
  }

  const PlanedLoop& loop_;
};

}  // namespace tensorhold::cuda
