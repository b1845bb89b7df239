// Each thread sums a few neighbouring elements of every input in registers, so each input is read
// once and each destination written once. Kernels are instantiated for the accumulator alone; the
// dtypes are switches that all threads take the same way.
#include <algorithm>
#include <cstddef>

#include "engine/cuda/device_table.h"
#include "engine/cuda/grid.cuh"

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
  return *reinterpret_cast<const Pack<T, kCount>*>(array + first * sizeof(T));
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

template <class Sum, class Operands>
__global__ void __launch_bounds__(kBlockThreads)
    weighted_sum(const __grid_constant__ Arguments<Operands> args) {
  const std::size_t first = thread_index() * kLanes<Sum>;
  if (first + kLanes<Sum> <= args.count) {
    sum_elements<Sum, kLanes<Sum>>(args, first);
  } else {
#pragma unroll 1
    for (std::size_t i = first; i < args.count; ++i) sum_elements<Sum, 1>(args, i);
  }
}

template <class Operands>
void launch_with(const Queue& queue, const WeightedSum& sum, const Operands& operands) {
  const Arguments<Operands> args{sum.rule,
                                 sum.count,
                                 sum.base,
                                 static_cast<unsigned>(sum.terms.size()),
                                 static_cast<unsigned>(sum.destinations.size()),
                                 operands};
  visit_accumulator(sum.rule.accumulator, [&]<class Sum>(std::type_identity<Sum>) {
    start(queue, weighted_sum<Sum, Operands>, Grid::over(divide_up(sum.count, kLanes<Sum>)), args);
  });
}

}  // namespace

void launch(const Queue& queue, const WeightedSum& sum) {
  if (std::max(sum.terms.size(), sum.destinations.size()) <= InlineOperands::kCapacity) {
    InlineOperands operands{};
    std::copy(sum.terms.begin(), sum.terms.end(), operands.terms);
    std::copy(sum.destinations.begin(), sum.destinations.end(), operands.destinations);
    launch_with(queue, sum, operands);
  } else {
    const DeviceTable<SumTerm> terms(queue, sum.terms);
    const DeviceTable<std::byte*> destinations(queue, sum.destinations);
    launch_with(queue, sum, ListedOperands{terms.data(), destinations.data()});
  }
}

void check_kernels_load() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, weighted_sum<double, InlineOperands>),
        "load this build's kernels");
}

}  // namespace tensorhold::cuda
