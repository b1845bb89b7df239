// Making a Selection, and visiting its elements with their ranks. Each block takes one chunk.
#pragma once

#include "engine/cuda/tasks.cuh"

namespace tensorhold::cuda {

struct BlockSums {
  /// Of the threads before the caller.
  std::uint64_t before;
  std::uint64_t total;
};

/// Every thread of the block calls this.
__device__ inline BlockSums sum_over_block(std::uint64_t value) {
  __shared__ std::uint64_t warp_totals[kBlockThreads / kWarpThreads];
  const unsigned lane = threadIdx.x % kWarpThreads;
  std::uint64_t through = value;
  for (unsigned distance = 1; distance < kWarpThreads; distance *= 2) {
    const std::uint64_t earlier = __shfl_up_sync(kWholeWarp, through, distance);
    if (lane >= distance) through += earlier;
  }
  __syncthreads();
  if (lane == kWarpThreads - 1) warp_totals[threadIdx.x / kWarpThreads] = through;
  __syncthreads();
  BlockSums sums{through - value, 0};
  for (unsigned warp = 0; warp < kBlockThreads / kWarpThreads; ++warp) {
    if (warp < threadIdx.x / kWarpThreads) sums.before += warp_totals[warp];
    sums.total += warp_totals[warp];
  }
  return sums;
}

/// A warp reads 32 words' worth of elements from `first` on, and each of its threads returns one of
/// the words. Unless kIsWhole, only `present` elements exist.
template <bool kIsWhole, class T, class Test>
__device__ std::uint32_t select_words(const T* first, std::size_t present, const Test& test) {
  constexpr unsigned kLoadsInFlight = kIsWhole ? 16 : 1;
  const unsigned lane = threadIdx.x % kWarpThreads;
  std::uint32_t kept = 0;
#pragma unroll 1
  for (unsigned turn = 0; turn < kWarpThreads; turn += kLoadsInFlight) {
    const bool exists = kIsWhole || turn * kWarpThreads + lane < present;
    T loaded[kLoadsInFlight];
#pragma unroll
    for (unsigned k = 0; k < kLoadsInFlight; ++k)
      loaded[k] = exists ? first[(turn + k) * kWarpThreads + lane] : T{};
#pragma unroll
    for (unsigned k = 0; k < kLoadsInFlight; ++k) {
      const std::uint32_t bits = __ballot_sync(kWholeWarp, exists && test(loaded[k]));
      if (lane == turn + k) kept = bits;
    }
  }
  return kept;
}

/// Selects the elements of a chunk for which `test(element)` holds.
template <class T, class Test>
__device__ void select_chunk(const Selection& selection, unsigned chunk, const T* elements,
                             std::size_t count, const Test& test) {
  unsigned size = 0;
#pragma unroll 1
  for (unsigned word = threadIdx.x; word < Selection::kChunkWords; word += kBlockThreads) {
    const std::size_t own = std::size_t{chunk} * Selection::kChunkWords + word;
    const std::size_t first = (own - threadIdx.x % kWarpThreads) * kWarpThreads;
    std::uint32_t bits = 0;
    if (first + kWarpThreads * kWarpThreads <= count) {
      bits = select_words<true>(elements + first, 0, test);
    } else if (first < count) {
      bits = select_words<false>(elements + first, count - first, test);
    }
    selection.bits[own] = bits;
    size += __popc(bits);
  }
  const std::uint64_t total = sum_over_block(size).total;
  if (threadIdx.x == 0) selection.sizes[chunk] = static_cast<std::uint32_t>(total);
}

/// Calls `visitor(index, rank)` for each selected element of a chunk.
template <class Visitor>
__device__ void visit_chunk(const Selection& selection, unsigned chunk, const Visitor& visitor) {
  constexpr unsigned kWords = Selection::kChunkWords / kBlockThreads;
  const std::size_t first_word = thread_in(chunk) * kWords;
  const auto words =
      *reinterpret_cast<const Pack<std::uint32_t, kWords>*>(selection.bits + first_word);
  std::uint64_t earlier = 0;
  for (unsigned other = threadIdx.x; other < chunk; other += kBlockThreads)
    earlier += selection.sizes[other];
  unsigned own = 0;
  for (const std::uint32_t word : words.lanes) own += __popc(word);

  std::uint64_t rank = sum_over_block(earlier).total;
  rank += sum_over_block(own).before;
#pragma unroll
  for (unsigned i = 0; i < kWords; ++i) {
    for (std::uint32_t bits = words.lanes[i]; bits != 0; bits &= bits - 1) {
      visitor((first_word + i) * kWarpThreads + __ffs(static_cast<int>(bits)) - 1, rank++);
    }
  }
}

}  // namespace tensorhold::cuda
