// A bitonic sort of short rows. A block holds several rows, each padded to a power of two, and each
// thread holds a run of neighbouring entries in registers. Entries meet those of other threads
// through shuffles, or through shared memory if they are in another warp.
#include <bit>

#include "engine/cuda/block_sort.h"
#include "engine/cuda/grid.cuh"
#include "engine/ops/sort_key.h"

namespace tensorhold::cuda {
namespace {

template <class Entry>
constexpr unsigned kRun = 64 / sizeof(Entry);

template <class Entry>
constexpr unsigned kTile = kRun<Entry> * kBlockThreads;

/// The gap after each run keeps the threads of a warp in different banks.
template <class Entry>
__device__ Entry& in_tile(Entry* tile, unsigned place) {
  return tile[place + place / kRun<Entry>];
}

template <class Entry>
__device__ Entry from_lane(Entry entry, unsigned lane_mask) {
  if constexpr (sizeof(Entry) == 16) {
    return Entry{from_lane(static_cast<std::uint64_t>(entry >> 64U), lane_mask)} << 64U |
           from_lane(static_cast<std::uint64_t>(entry), lane_mask);
  } else {
    return __shfl_xor_sync(kWholeWarp, entry, lane_mask);
  }
}

/// Orders each entry against the one whose place in the run differs by kMask.
template <unsigned kMask, class Entry, unsigned kCount>
__device__ void order_within(Entry (&run)[kCount]) {
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i) {
    if (i > (i ^ kMask)) continue;
    const Entry a = run[i];
    const Entry b = run[i ^ kMask];
    run[i] = a < b ? a : b;
    run[i ^ kMask] = a < b ? b : a;
  }
}

/// Finishes a merge, from a distance of kDistance down.
template <unsigned kDistance, class Entry, unsigned kCount>
__device__ void merge_within(Entry (&run)[kCount]) {
  if constexpr (kDistance > 0) {
    order_within<kDistance>(run);
    merge_within<kDistance / 2>(run);
  }
}

template <unsigned kSize, class Entry, unsigned kCount>
__device__ void sort_within(Entry (&run)[kCount], unsigned row_size) {
  if constexpr (kSize <= kCount) {
    if (kSize > row_size) return;
    order_within<kSize - 1>(run);
    merge_within<kSize / 4>(run);
    sort_within<2 * kSize>(run, row_size);
  }
}

/// Orders a run against that of the thread whose number differs by `mask`, reversed if kMirrors.
template <bool kMirrors, class Entry, unsigned kCount>
__device__ void order_across(Entry (&run)[kCount], unsigned mask, Entry* tile) {
  const unsigned partner = threadIdx.x ^ mask;
  Entry other[kCount];
  if (mask < kWarpThreads) {
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i)
      other[i] = from_lane(run[kMirrors ? kCount - 1 - i : i], mask);
  } else {
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) in_tile(tile, threadIdx.x * kCount + i) = run[i];
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i)
      other[i] = in_tile(tile, partner * kCount + (kMirrors ? kCount - 1 - i : i));
  }
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i) {
    if constexpr (sizeof(Entry) == 4) {
      run[i] = threadIdx.x < partner ? min(run[i], other[i]) : max(run[i], other[i]);
    } else {
      run[i] = (run[i] < other[i]) == (threadIdx.x < partner) ? run[i] : other[i];
    }
  }
}

template <class Entry>
__device__ void sort_tile(Entry* tile, unsigned row_size) {
  constexpr unsigned kCount = kRun<Entry>;
  Entry run[kCount];
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i) run[i] = in_tile(tile, threadIdx.x * kCount + i);
  sort_within<2>(run, row_size);
#pragma unroll 1
  for (unsigned threads = 2; threads * kCount <= row_size; threads *= 2) {
    order_across<true>(run, threads - 1, tile);
#pragma unroll 1
    for (unsigned distance = threads / 4; distance > 0; distance /= 2)
      order_across<false>(run, distance, tile);
    merge_within<kCount / 2>(run);
  }
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i) in_tile(tile, threadIdx.x * kCount + i) = run[i];
}

/// Decoding makes all zeros alike, and all NaNs. A warp puts a row's own back, in their order.
template <class Key>
__device__ void restore_unusual(const Sort& sort, const KeyCodec& codec, std::size_t row) {
  const unsigned lane = threadIdx.x % kWarpThreads;
  const std::size_t first = row * sort.length;
#pragma unroll 1
  for (const std::uint64_t usual : {std::uint64_t{0}, codec.quiet_nan()}) {
    const Key tie = codec.encode(static_cast<Key>(usual));
    std::size_t place = first;
#pragma unroll 1
    for (const bool writes : {false, true}) {
#pragma unroll 1
      for (unsigned column = lane; column - lane < sort.length; column += kWarpThreads) {
        const bool is_inside = column < sort.length;
        const auto bits =
            static_cast<Key>(is_inside ? read_bits(sort.input, first + column, codec.width()) : 0);
        const bool counts =
            is_inside && (writes ? codec.encode(bits) == tie : codec.encode(bits) < tie);
        const unsigned lanes = __ballot_sync(kWholeWarp, counts);
        if (writes && counts)
          write_bits(sort.values, place + __popc(lanes & ((1U << lane) - 1)), codec.width(), bits);
        place += __popc(lanes);
      }
    }
  }
}

template <class Entries>
__global__ void __launch_bounds__(kBlockThreads)
    sort_rows(const __grid_constant__ Sort sort, const __grid_constant__ KeyCodec codec,
              const unsigned row_bits) {
  using Key = typename Entries::Key;
  using Entry = typename Entries::Entry;
  __shared__ Entry tile[kTile<Entry> + kBlockThreads];
  const std::size_t first_row = std::size_t{blockIdx.x} * (kTile<Entry> >> row_bits);
  const auto rows =
      static_cast<unsigned>(std::min<std::size_t>(kTile<Entry> >> row_bits, sort.rows - first_row));
  const auto length = static_cast<unsigned>(sort.length);
  const std::size_t first = first_row * length;

  // Calls `visitor(k, place, offset, column)` for the thread's share of the tile. Padding has an
  // offset of -1.
  const auto for_each_place = [&](const auto& visitor) {
#pragma unroll
    for (unsigned k = 0; k < kRun<Entry>; ++k) {
      const unsigned place = k * kBlockThreads + threadIdx.x;
      const unsigned row = place >> row_bits;
      const unsigned column = place - (row << row_bits);
      visitor(k, place,
              row < rows && column < length ? static_cast<int>(row * length + column) : -1, column);
    }
  };
  const auto visit_bits = [&](const auto& visitor) {
    visit_width(codec.width(), [&]<class Bits>([[maybe_unused]] std::type_identity<Bits> type) {
      if constexpr (std::max<std::size_t>(sizeof(Bits), 4) == sizeof(Key)) visitor(type);
    });
  };

  Key loaded[kRun<Entry>];
  visit_bits([&]<class Bits>(std::type_identity<Bits>) {
    const Bits* input = reinterpret_cast<const Bits*>(sort.input) + first;
    for_each_place([&](unsigned k, unsigned, int offset, unsigned) {
      loaded[k] = offset < 0 ? 0 : input[offset];
    });
  });
  bool has_unusual = false;
  for_each_place([&](unsigned k, unsigned place, int offset, unsigned column) {
    in_tile(tile, place) = offset < 0 ? ~Entry{0} : Entries::make(codec.encode(loaded[k]), column);
    has_unusual |= codec.is_unusual(loaded[k]);
  });
  __syncthreads();
  sort_tile(tile, 1U << row_bits);
  __syncthreads();

  if constexpr (Entries::kIsIndexed) {
    for_each_place([&](unsigned, unsigned place, int offset, unsigned) {
      if (offset >= 0)
        sort.indices[first + offset] =
            static_cast<std::int64_t>(Entries::index(in_tile(tile, place)));
    });
  }
  if (sort.values == nullptr) return;
  visit_bits([&]<class Bits>(std::type_identity<Bits>) {
    Bits* values = reinterpret_cast<Bits*>(sort.values) + first;
    for_each_place([&](unsigned, unsigned place, int offset, unsigned) {
      if (offset >= 0)
        values[offset] = static_cast<Bits>(codec.decode(Entries::key(in_tile(tile, place))));
    });
  });
  if (__syncthreads_or(has_unusual) == 0) return;
  for (unsigned row = threadIdx.x / kWarpThreads; row < rows; row += kBlockThreads / kWarpThreads) {
    restore_unusual<Key>(sort, codec, first_row + row);
  }
}

}  // namespace

bool fits_block_sort(const Sort& sort) {
  return visit_entries(
      size_of(sort.dtype), sort.length, sort.indices != nullptr,
      [&]<class Entries>(Entries) { return sort.length <= kTile<typename Entries::Entry>; });
}

void launch_block_sort(const Queue& queue, const Sort& sort) {
  const unsigned row_bits = std::bit_width(sort.length - 1);
  visit_entries(size_of(sort.dtype), sort.length, sort.indices != nullptr,
                [&]<class Entries>(Entries) {
                  start(queue, sort_rows<Entries>,
                        {divide_up(sort.rows, kTile<typename Entries::Entry> >> row_bits)}, sort,
                        KeyCodec(sort.dtype, sort.is_descending), row_bits);
                });
}

}  // namespace tensorhold::cuda
