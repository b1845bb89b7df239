// Each thread sums a few neighbouring elements of every input in registers, so each input is read
// once and each destination written once. Kernels are instantiated for the accumulator alone; the
// dtypes are switches that all threads take the same way.
#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "engine/cuda/block_index.cuh"

namespace tensorhold::cuda {
namespace {

/// Inputs that a thread loads before it uses the first, to keep memory busy.
constexpr unsigned kLoadsInFlight = 4;

/// Elements for each thread: one 16-byte access for the dtypes that usually go with Sum.
template <class Sum>
constexpr unsigned kLanes = 32 / sizeof(Sum);

/// Operands that travel with the launch.
struct InlineOperands {
  static constexpr unsigned kCapacity = 32;

  SumTerm terms[kCapacity];
  std::byte* destinations[kCapacity];
};

/// Any number of operands, listed in GPU memory.
struct ListedOperands {
  const SumTerm* terms;
  std::byte* const* destinations;
};

template <class Operands>
struct Arguments {
  SumRule rule;
  std::size_t count;
  const std::byte* base;
  unsigned term_count;
  unsigned destination_count;
  Operands operands;
};

template <class T, unsigned kCount>
__device__ Pack<T, kCount> load(const std::byte* array, std::size_t first) {
  return *reinterpret_cast<const Pack<T, kCount>*>(in_global(array) + first * sizeof(T));
}

template <class T, unsigned kTerms, class Sum, unsigned kCount>
__device__ void add_terms(Sum (&sums)[kCount], const SumTerm* terms, std::size_t first) {
  Pack<T, kCount> packs[kTerms];
#pragma unroll
  for (unsigned k = 0; k < kTerms; ++k) packs[k] = load<T, kCount>(terms[k].data, first);
#pragma unroll
  for (unsigned k = 0; k < kTerms; ++k) {
    const Sum weight = as_sum<Sum>(terms[k].weight);
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) sums[i] = add_term(sums[i], weight, packs[k].lanes[i]);
  }
}

/// Computes and stores the kCount elements from `first` on.
template <class Sum, unsigned kCount, class Operands>
__device__ void sum_elements(const Arguments<Operands>& args, std::size_t first) {
  Sum sums[kCount];
#pragma unroll
  for (Sum& sum : sums) sum = as_sum<Sum>(args.rule.start);

  if (args.base != nullptr) {
    visit_dtype(args.rule.output, [&]<class T>(std::type_identity<T>) {
      if constexpr (kIsSumResult<Sum, T>) {
        const auto base = load<T, kCount>(args.base, first);
#pragma unroll
        for (unsigned i = 0; i < kCount; ++i) sums[i] = start_sum<Sum>(args.rule, base.lanes[i]);
      }
    });
  }

  visit_dtype(args.rule.input, [&]<class T>(std::type_identity<T>) {
    if constexpr (kIsSummand<Sum, T>) {
      unsigned k = 0;
      if constexpr (kCount > 1) {
#pragma unroll 1
        for (; k + kLoadsInFlight <= args.term_count; k += kLoadsInFlight) {
          add_terms<T, kLoadsInFlight>(sums, &args.operands.terms[k], first);
        }
      }
#pragma unroll 1
      for (; k < args.term_count; ++k) add_terms<T, 1>(sums, &args.operands.terms[k], first);
    }
  });

  if (divides(args.rule)) {
#pragma unroll
    for (Sum& sum : sums) sum = divide_sum(args.rule, sum);
  }

  visit_dtype(args.rule.output, [&]<class T>(std::type_identity<T>) {
    if constexpr (kIsSumResult<Sum, T>) {
      Pack<T, kCount> result;
#pragma unroll
      for (unsigned i = 0; i < kCount; ++i) result.lanes[i] = round_sum<T>(sums[i]);
#pragma unroll 1
      for (unsigned k = 0; k < args.destination_count; ++k) {
        std::byte* destination = args.operands.destinations[k] + first * sizeof(T);
        *reinterpret_cast<Pack<T, kCount>*>(destination) = result;
      }
    }
  });
}

template <class Sum>
constexpr std::size_t kBlockElements = kBlockThreads * kLanes<Sum>;

template <class Sum, class Operands>
__device__ void sum_block(const Arguments<Operands>& args, std::size_t block) {
  const std::size_t first = block * kBlockElements<Sum> + threadIdx.x * kLanes<Sum>;
  if (first + kLanes<Sum> <= args.count) {
    sum_elements<Sum, kLanes<Sum>>(args, first);
  } else {
#pragma unroll 1
    for (std::size_t i = first; i < args.count; ++i) sum_elements<Sum, 1>(args, i);
  }
}

template <class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    weighted_sum(const __grid_constant__ Arguments<InlineOperands> args) {
  sum_block<Sum>(args, blockIdx.x);
}

template <class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    listed_sums(const Arguments<ListedOperands>* __restrict__ sums, const BlockIndex index) {
  const BlockIndex::Place place = index.find(blockIdx.x);
  const Arguments<ListedOperands> args = sums[place.command];
  sum_block<Sum>(args, place.block);
}

template <class Operands>
Arguments<Operands> arguments_for(const WeightedSum& sum, const Operands& operands) {
  return {sum.rule,
          sum.count,
          sum.base,
          static_cast<unsigned>(sum.terms.size()),
          static_cast<unsigned>(sum.destinations.size()),
          operands};
}

template <class Sum>
void launch_listed(const Queue& queue, std::span<const WeightedSum> sums) {
  std::size_t terms = 0;
  std::size_t destinations = 0;
  for (const WeightedSum& sum : sums) {
    terms += sum.terms.size();
    destinations += sum.destinations.size();
  }
  DeviceTables tables(queue,
                      sums.size() * (sizeof(Arguments<ListedOperands>) + BlockRuns::kTableBytes) +
                          terms * sizeof(SumTerm) + destinations * sizeof(std::byte*));
  std::vector<Arguments<ListedOperands>> arguments;
  arguments.reserve(sums.size());
  BlockRuns runs;
  for (const WeightedSum& sum : sums) {
    arguments.push_back(
        arguments_for(sum, ListedOperands{tables.add(sum.terms), tables.add(sum.destinations)}));
    runs.add(divide_up(sum.count, kBlockElements<Sum>));
  }
  const auto* listed_arguments = tables.add(arguments);
  const BlockIndex index = runs.add_to(tables);
  tables.upload();
  start(queue, listed_sums<Sum>, {runs.total()}, listed_arguments, index);
}

}  // namespace

void launch(const Queue& queue, const WeightedSum& sum) {
  visit_accumulator(sum.rule.accumulator, [&]<class Sum>(std::type_identity<Sum>) {
    if (std::max(sum.terms.size(), sum.destinations.size()) > InlineOperands::kCapacity)
      return launch_listed<Sum>(queue, {&sum, 1});
    InlineOperands operands{};
    std::copy(sum.terms.begin(), sum.terms.end(), operands.terms);
    std::copy(sum.destinations.begin(), sum.destinations.end(), operands.destinations);
    start(queue, weighted_sum<Sum>, {divide_up(sum.count, kBlockElements<Sum>)},
          arguments_for(sum, operands));
  });
}

void launch(const Queue& queue, const Batch<WeightedSum>& batch) {
  visit_accumulator(
      batch.commands.front().rule.accumulator,
      [&]<class Sum>(std::type_identity<Sum>) { launch_listed<Sum>(queue, batch.commands); });
}

void check_kernels_load() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, weighted_sum<double>), "load this build's kernels");
}

}  // namespace tensorhold::cuda
