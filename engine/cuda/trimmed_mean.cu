// Each thread sorts one element of every input with a network. Up to 32 inputs are sorted in
// registers; more are sorted in the thread's column of shared memory, or of global memory if need
// be.
#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/cuda/device_table.h"
#include "engine/cuda/grid.cuh"
#include "engine/ops/order_key.h"
#include "engine/ops/sorting_network.h"

namespace tensorhold::cuda {
namespace {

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

struct InlineInputs {
  const std::byte* data[kMaxInRegisters];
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
    reinterpret_cast<T*>(args.destination)[at] = round_sum<T>(sum);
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

/// Inputs past the last repeat it, so that they can be loaded without a test.
template <class Key, unsigned kCount>
__global__ void __launch_bounds__(kThreads)
    trim_in_registers(const __grid_constant__ Arguments args,
                      const __grid_constant__ InlineInputs inputs) {
  const std::size_t at = thread_index();
  if (at >= args.count) return;
  Key keys[kCount];
  visit_element<Key>(args.rule.input, [&]<class T>(std::type_identity<T>) {
    T elements[kCount];
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i)
      elements[i] = reinterpret_cast<const T*>(inputs.data[i])[at];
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
  store_mean(args, at, sorted);
}

template <class Key>
__global__ void __launch_bounds__(kThreads)
    trim_in_memory(const __grid_constant__ Arguments args, const std::byte* const* inputs,
                   Key* global) {
  const unsigned threads = gridDim.x * kThreads;
  const Column<Key> keys =
      global == nullptr ? shared_column<Key>() : Column<Key>{global + thread_index(), threads};
  for (std::size_t at = thread_index(); at < args.count; at += threads) {
    visit_element<Key>(args.rule.input, [&]<class T>(std::type_identity<T>) {
#pragma unroll 4
      for (unsigned i = 0; i < args.input_count; ++i)
        keys[i] = key_of(reinterpret_cast<const T*>(inputs[i])[at]);
    });
    for_each_comparator(args.input_count, [&](std::size_t i, std::size_t j) {
      Key lower = keys[i];
      Key upper = keys[j];
      exchange(lower, upper);
      keys[i] = lower;
      keys[j] = upper;
    });
    store_mean(args, at, keys);
  }
}

std::size_t block_bytes(const TrimmedMean& mean) {
  return mean.inputs.size() * kThreads * std::max<std::size_t>(size_of(mean.rule.input), 4);
}

std::size_t blocks_in_memory(const TrimmedMean& mean) {
  const std::size_t most = block_bytes(mean) <= kDefaultSharedBytes
                               ? 64 * kKiB
                               : divide_up(kGlobalBytes, block_bytes(mean));
  return std::min(divide_up(mean.count, kThreads), most);
}

template <class Key, unsigned kCount = 8>
void launch_with(const Queue& queue, const TrimmedMean& mean, const Arguments& args) {
  if constexpr (kCount <= kMaxInRegisters) {
    if (mean.inputs.size() > kCount) return launch_with<Key, 2 * kCount>(queue, mean, args);
    InlineInputs inputs{};
    for (std::size_t i = 0; i < kCount; ++i)
      inputs.data[i] = mean.inputs[std::min(i, mean.inputs.size() - 1)];
    start(queue, trim_in_registers<Key, kCount>,
          {divide_up(mean.count, kThreads), kThreads, kCount * kThreads * sizeof(Key)}, args,
          inputs);
  } else {
    const DeviceTable<const std::byte*> inputs(queue, mean.inputs);
    const bool is_shared = block_bytes(mean) <= kDefaultSharedBytes;
    start(queue, trim_in_memory<Key>,
          {blocks_in_memory(mean), kThreads, is_shared ? block_bytes(mean) : 0}, args,
          inputs.data(), is_shared ? nullptr : reinterpret_cast<Key*>(queue.scratch));
  }
}

}  // namespace

std::size_t scratch_bytes(const TrimmedMean& mean) {
  return block_bytes(mean) <= kDefaultSharedBytes ? 0 : blocks_in_memory(mean) * block_bytes(mean);
}

void launch(const Queue& queue, const TrimmedMean& mean) {
  const Arguments args{mean.rule,
                       mean.count,
                       static_cast<unsigned>(mean.inputs.size()),
                       static_cast<unsigned>(mean.dropped),
                       mean.keeps_nan,
                       mean.destination};
  if (size_of(mean.rule.input) == 8) return launch_with<std::uint64_t>(queue, mean, args);
  launch_with<std::uint32_t>(queue, mean, args);
}

}  // namespace tensorhold::cuda
