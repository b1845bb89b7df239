#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

#include "engine/cuda/handles.h"
#include "engine/cuda/radix_sort.h"

namespace tensorhold::cuda {

template <class Word>
void radix_sort_keys(cudaStream_t stream, RadixSpace& space, const Word* keys, Word* sorted,
                     std::size_t count) {
  check(cub::DeviceRadixSort::SortKeys(space.memory, space.size, keys, sorted, count, 0,
                                       8 * sizeof(Word), stream),
        "sort");
}

template <class Word>
void radix_sort_pairs(cudaStream_t stream, RadixSpace& space, Alternating<Word>& keys,
                      Alternating<Word>& values, std::size_t count, unsigned bits) {
  cub::DoubleBuffer<Word> key_buffers(keys.current, keys.other);
  cub::DoubleBuffer<Word> value_buffers(values.current, values.other);
  check(cub::DeviceRadixSort::SortPairs(space.memory, space.size, key_buffers, value_buffers, count,
                                        0, static_cast<int>(bits), stream),
        "sort");
  keys = {key_buffers.Current(), key_buffers.Alternate()};
  values = {value_buffers.Current(), value_buffers.Alternate()};
}

using U32 = std::uint32_t;
using U64 = std::uint64_t;
template void radix_sort_keys(cudaStream_t, RadixSpace&, const U32*, U32*, std::size_t);
template void radix_sort_keys(cudaStream_t, RadixSpace&, const U64*, U64*, std::size_t);
template void radix_sort_pairs(cudaStream_t, RadixSpace&, Alternating<U32>&, Alternating<U32>&,
                               std::size_t, unsigned);
template void radix_sort_pairs(cudaStream_t, RadixSpace&, Alternating<U64>&, Alternating<U64>&,
                               std::size_t, unsigned);

}  // namespace tensorhold::cuda
