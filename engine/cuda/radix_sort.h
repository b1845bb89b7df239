// CUB's radix sort, which is stable. It is slow to compile, so it is instantiated in one place, for
// Word of uint32 and uint64 alone.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace tensorhold::cuda {

/// Where a sort works. With no memory, it only sets `size` to what it would need.
struct RadixSpace {
  std::byte* memory = nullptr;
  std::size_t size = 0;
};

/// Two arrays that a sort moves its items between. It leaves `current` as the one that holds them.
template <class Word>
struct Alternating {
  Word* current;
  Word* other;
};

template <class Word>
void radix_sort_keys(cudaStream_t stream, RadixSpace& space, const Word* keys, Word* sorted,
                     std::size_t count);

/// Sorts by the low `bits` of the keys.
template <class Word>
void radix_sort_pairs(cudaStream_t stream, RadixSpace& space, Alternating<Word>& keys,
                      Alternating<Word>& values, std::size_t count, unsigned bits);

}  // namespace tensorhold::cuda
