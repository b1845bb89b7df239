// Each thread sorts one element of every input with a network. Up to 32 inputs are sorted in
// registers; more are sorted in the thread's column of shared memory, or of global memory if need
// be.
#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/cuda/block_index.cuh"
#include "engine/ops/order_key.h"
#include "engine/ops/sorting_network.h"

namespace tensorhold::cuda {
namespace {

constexpr unsigned kMinInRegisters = 8;
constexpr unsigned kMaxInRegisters = 32;
constexpr unsigned kThreads = 128;

/// Columns in global memory take about this much, so that they stay in the second-level cache.
constexpr std::size_t kGlobalBytes = 32 * kMiB;

struct Arguments {
  SumRule rule;
  std::size_t count;
  unsigned input_count;
  unsigned dropped;
  bool keeps_nan;
  std::byte* destination;
};

/// The calling thread's element, which may lie past the end of its mean.
struct Element {
  __device__ Element(const Arguments& mean, const std::byte* const* arrays, unsigned block)
      : args(mean), inputs(arrays), at(std::size_t{block} * kThreads + threadIdx.x) {}

  template <class T>
  __device__ T load(unsigned input) const {
    return reinterpret_cast<const T*>(in_global(inputs[input]))[at];
  }

  const Arguments& args;
  /// For registers, those past the last repeat it, so that they can be loaded without a test.
  const std::byte* const* inputs;
  std::size_t at;
};

/// One mean, which travels with the launch.
struct InlineMean {
  __device__ Element element(unsigned block) const { return {args, inputs, block}; }

  Arguments args;
  const std::byte* inputs[kMaxInRegisters];
};

/// Any number of them, listed in GPU memory.
struct Listing {
  __device__ Element element(unsigned block) const {
    const BlockIndex::Place place = index.find(block);
    return {means[place.command], inputs + std::size_t{place.command} * pitch, place.block};
  }

  const Arguments* means;
  /// `pitch` for each mean.
  const std::byte* const* inputs;
  unsigned pitch;
  BlockIndex index;
  std::size_t blocks;
};

/// A thread's keys, between those of other threads.
template <class Key>
struct Column {
  Key* first;
  unsigned stride;

  __device__ Key& operator[](std::size_t i) const { return first[i * stride]; }
};

template <class Key>
__device__ Column<Key> shared_column() {
  extern __shared__ std::uint64_t columns[];
  return {reinterpret_cast<Key*>(columns) + threadIdx.x, kThreads};
}

/// Calls `visitor(std::type_identity<T>{})` with the element type, whose key is Key.
template <class Key, class Visitor>
__device__ void visit_element(Dtype dtype, const Visitor& visitor) {
  if constexpr (sizeof(Key) == 4) {
    if (dtype == Dtype::kFloat32) return visitor(std::type_identity<float>{});
  }
  visit_dtype(dtype, [&]<class T>([[maybe_unused]] std::type_identity<T> type) {
    if constexpr (std::same_as<KeyOf<T>, Key>) visitor(type);
  });
}

template <class T>
__device__ KeyOf<T> key_of(T element) {
  return order_key(widen<KeyValue<T>>(element));
}

template <class Key>
__device__ void exchange(Key& lower, Key& upper) {
  const Key smaller = min(lower, upper);
  upper = max(lower, upper);
  lower = smaller;
}

template <class Key>
__device__ void store_mean(const Arguments& args, std::size_t at, Column<Key> sorted) {
  visit_element<Key>(args.rule.input, [&]<class T>(std::type_identity<T>) {
    using Sum = MeanAccumulator<T>;
    const auto value = [&](unsigned i) {
      return widen<Sum>(from_order_key<KeyValue<T>>(sorted[i]));
    };
    Sum sum = value(args.dropped);
#pragma unroll 1
    for (unsigned i = args.dropped + 1; i < args.input_count - args.dropped; ++i) sum += value(i);
    if (divides(args.rule)) sum = divide_sum(args.rule, sum);
    if constexpr (FloatElement<T>) {
      if (args.keeps_nan && sorted[args.input_count - 1] == ~Key{0})
        sum = value(args.input_count - 1);
    }
    reinterpret_cast<T*>(in_global(args.destination))[at] = round_sum<T>(sum);
  });
}

template <unsigned kCount>
struct Network {
  constexpr Network() {
    for_each_comparator(kCount, [this](std::size_t i, std::size_t j) {
      lower[size] = i;
      upper[size++] = j;
    });
  }

  std::size_t size = 0;
  std::size_t lower[kCount * kCount]{};
  std::size_t upper[kCount * kCount]{};
};

template <unsigned kCount>
constexpr Network<kCount> kNetwork;

template <unsigned kCount, std::size_t kIndex>
constexpr std::size_t kLower = kNetwork<kCount>.lower[kIndex];

template <unsigned kCount, std::size_t kIndex>
constexpr std::size_t kUpper = kNetwork<kCount>.upper[kIndex];

template <unsigned kCount>
using Comparators = std::make_index_sequence<kNetwork<kCount>.size>;

template <class Key, unsigned kCount, std::size_t... kIndices>
__device__ void sort_registers(Key (&keys)[kCount],
                               std::index_sequence<kIndices...> /*comparators*/) {
  (exchange(keys[kLower<kCount, kIndices>], keys[kUpper<kCount, kIndices>]), ...);
}

template <class Key, unsigned kCount, class Source>
__global__ void __launch_bounds__(kThreads)
    trim_in_registers(const __grid_constant__ Source source) {
  const Element element = source.element(blockIdx.x);
  const Arguments& args = element.args;
  if (element.at >= args.count) return;
  Key keys[kCount];
  visit_element<Key>(args.rule.input, [&]<class T>(std::type_identity<T>) {
    T elements[kCount];
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) elements[i] = element.load<T>(i);
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) keys[i] = key_of(elements[i]);
  });
  if (args.input_count < kCount) {
#pragma unroll
    for (unsigned i = 1; i < kCount; ++i) keys[i] = i < args.input_count ? keys[i] : ~Key{0};
  }
  sort_registers(keys, Comparators<kCount>{});
  const Column<Key> sorted = shared_column<Key>();
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i) sorted[i] = keys[i];
  store_mean(args, element.at, sorted);
}

template <class Key>
__global__ void __launch_bounds__(kThreads) trim_in_memory(const Listing listing, Key* global) {
  const unsigned threads = gridDim.x * kThreads;
  const Column<Key> keys =
      global == nullptr ? shared_column<Key>() : Column<Key>{global + thread_index(), threads};
  for (std::size_t block = blockIdx.x; block < listing.blocks; block += gridDim.x) {
    const Element element = listing.element(static_cast<unsigned>(block));
    const Arguments& args = element.args;
    if (element.at >= args.count) continue;
    visit_element<Key>(args.rule.input, [&]<class T>(std::type_identity<T>) {
#pragma unroll 4
      for (unsigned i = 0; i < args.input_count; ++i) keys[i] = key_of(element.load<T>(i));
    });
    for_each_comparator(args.input_count, [&](std::size_t i, std::size_t j) {
      Key lower = keys[i];
      Key upper = keys[j];
      exchange(lower, upper);
      keys[i] = lower;
      keys[j] = upper;
    });
    store_mean(args, element.at, keys);
  }
}

using Means = std::span<const TrimmedMean>;

std::size_t block_bytes(Means means) {
  const TrimmedMean& mean = means.front();
  return mean.inputs.size() * kThreads * std::max<std::size_t>(size_of(mean.rule.input), 4);
}

bool fits_in_shared(Means means) { return block_bytes(means) <= kDefaultSharedBytes; }

std::size_t blocks_in_memory(Means means) {
  std::size_t blocks = 0;
  for (const TrimmedMean& mean : means) blocks += divide_up(mean.count, kThreads);
  return std::min(blocks,
                  fits_in_shared(means) ? 64 * kKiB : divide_up(kGlobalBytes, block_bytes(means)));
}

std::size_t scratch_for(Means means) {
  return fits_in_shared(means) ? 0 : blocks_in_memory(means) * block_bytes(means);
}

template <class Key, unsigned kCount = kMinInRegisters, class Source>
void launch_in_registers(const Queue& queue, std::size_t input_count, std::size_t blocks,
                         const Source& source) {
  if constexpr (kCount < kMaxInRegisters) {
    if (input_count > kCount)
      return launch_in_registers<Key, 2 * kCount>(queue, input_count, blocks, source);
  }
  start(queue, trim_in_registers<Key, kCount, Source>,
        {blocks, kThreads, kCount * kThreads * sizeof(Key)}, source);
}

Arguments arguments_for(const TrimmedMean& mean) {
  return {mean.rule,
          mean.count,
          static_cast<unsigned>(mean.inputs.size()),
          static_cast<unsigned>(mean.dropped),
          mean.keeps_nan,
          mean.destination};
}

template <class Key>
void launch_listed(const Queue& queue, Means means) {
  const auto input_count = static_cast<unsigned>(means.front().inputs.size());
  const unsigned pitch = input_count > kMaxInRegisters
                             ? input_count
                             : std::max(std::bit_ceil(input_count), kMinInRegisters);
  std::vector<Arguments> arguments;
  std::vector<const std::byte*> inputs;
  BlockRuns runs;
  for (const TrimmedMean& mean : means) {
    arguments.push_back(arguments_for(mean));
    inputs.insert(inputs.end(), mean.inputs.begin(), mean.inputs.end());
    inputs.insert(inputs.end(), pitch - input_count, mean.inputs.back());
    runs.add(divide_up(mean.count, kThreads));
  }
  DeviceTables tables(queue, means.size() * (sizeof(Arguments) + pitch * sizeof(std::byte*) +
                                             BlockRuns::kTableBytes));
  const Listing listing{tables.add(arguments), tables.add(inputs), pitch, runs.add_to(tables),
                        runs.total()};
  tables.upload();
  if (input_count <= kMaxInRegisters)
    return launch_in_registers<Key>(queue, input_count, listing.blocks, listing);
  const bool is_shared = fits_in_shared(means);
  start(queue, trim_in_memory<Key>,
        {blocks_in_memory(means), kThreads, is_shared ? block_bytes(means) : 0}, listing,
        is_shared ? nullptr : reinterpret_cast<Key*>(queue.scratch));
}

template <class Key>
void launch_with(const Queue& queue, Means means) {
  const TrimmedMean& mean = means.front();
  if (means.size() > 1 || mean.inputs.size() > kMaxInRegisters)
    return launch_listed<Key>(queue, means);
  InlineMean only{arguments_for(mean), {}};
  std::fill(std::copy(mean.inputs.begin(), mean.inputs.end(), only.inputs), std::end(only.inputs),
            mean.inputs.back());
  launch_in_registers<Key>(queue, mean.inputs.size(), divide_up(mean.count, kThreads), only);
}

void launch_all(const Queue& queue, Means means) {
  if (size_of(means.front().rule.input) == 8) return launch_with<std::uint64_t>(queue, means);
  launch_with<std::uint32_t>(queue, means);
}

}  // namespace

std::size_t scratch_bytes(const TrimmedMean& mean) { return scratch_for({&mean, 1}); }
std::size_t scratch_bytes(const Batch<TrimmedMean>& batch) { return scratch_for(batch.commands); }

void launch(const Queue& queue, const TrimmedMean& mean) { launch_all(queue, {&mean, 1}); }
void launch(const Queue& queue, const Batch<TrimmedMean>& batch) {
  launch_all(queue, batch.commands);
}

}  // namespace tensorhold::cuda
