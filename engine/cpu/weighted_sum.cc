// Sums a tile at a time. The running sums of a tile stay in the first-level cache, so each input
// is read from memory once and each destination written once.
#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/cpu/float16.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/result_writer.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kTileElements = 256;

/// Terms added in one pass over a tile: several streams from memory keep the prefetchers busy.
/// Elements of 4 bytes or more gain from twice as many.
constexpr std::size_t kTermsPerPass = 4;

bool is_in_place(const WeightedSum& sum) {
  const std::byte* first = sum.destinations.front();
  return first == sum.base || std::ranges::count(sum.terms, first, &SumTerm::data) > 0;
}

template <class Sum>
class SumTile {
 public:
  SumTile(const WeightedSum& command, Simd simd, std::size_t result_bytes)
      : command_(command), simd_(simd), writer_(result_bytes, is_in_place(command)) {}

  void compute(std::size_t first, std::size_t count) {
    first_ = first;
    count_ = count;
    start();
    visit_dtype(command_.rule.input, [&]<class T>(std::type_identity<T>) {
      if constexpr (kIsSummand<Sum, T>) add_all<T>();
    });
    visit_dtype(command_.rule.output, [&]<class T>(std::type_identity<T>) {
      if constexpr (kIsSumResult<Sum, T>) store<T>();
    });
  }

 private:
  /// Calls `step(sums[i], i)` for each element of the tile.
  template <class Step>
  void for_each(Step step) {
    vectorized(simd_, [step, sums = sums_.data(), count = count_] {
      const Step local = step;       // A copy that no store in the loop can alias.
      Sum* const local_sums = sums;  // NOLINT(misc-const-correctness): most steps write it.
      const std::size_t local_count = count;
#pragma omp simd
      for (std::size_t i = 0; i < local_count; ++i) local(local_sums[i], i);
    });
  }

  template <class T>
  const T* tile_of(const std::byte* array) const {
    return reinterpret_cast<const T*>(array) + first_;
  }

  /// The tile of the term in a pass's `place`, in a type that is quick to add.
  template <class T>
  auto summands(const std::byte* array, [[maybe_unused]] std::size_t place) {
    if constexpr (std::same_as<T, Float16>) {
      widen_all(simd_, tile_of<T>(array), count_, widened_.at(place).data());
      return widened_.at(place).data();
    } else {
      return tile_of<T>(array);
    }
  }

  void start() {
    if (command_.base == nullptr) {
      return for_each(
          [start = as_sum<Sum>(command_.rule.start)](Sum& sum, std::size_t) { sum = start; });
    }
    visit_dtype(command_.rule.output, [&]<class T>(std::type_identity<T>) {
      if constexpr (kIsSumResult<Sum, T>) {
        for_each([rule = command_.rule, base = tile_of<T>(command_.base)](Sum& sum, std::size_t i) {
          sum = start_sum<Sum>(rule, base[i]);
        });
      }
    });
  }

  template <class T>
  void add_all() {
    std::span<const SumTerm> terms = command_.terms;
    if constexpr (sizeof(T) >= 4) terms = add_in_passes<T, 2 * kTermsPerPass>(terms);
    terms = add_in_passes<T, kTermsPerPass>(terms);
    add_in_passes<T, 1>(terms);
  }

  /// Returns the terms that are left over.
  template <class T, std::size_t kTerms>
  std::span<const SumTerm> add_in_passes(std::span<const SumTerm> terms) {
    for (; terms.size() >= kTerms; terms = terms.subspan(kTerms))
      add<T>(terms, std::make_index_sequence<kTerms>{});
    return terms;
  }

  template <class T, std::size_t... K>
  void add(std::span<const SumTerm> terms, std::index_sequence<K...> /*which*/) {
    const std::array inputs = {summands<T>(terms[K].data, K)...};
    const std::array weights = {as_sum<Sum>(terms[K].weight)...};
    const std::array sources = {tile_of<T>(terms[K].data)...};
    // The last pass divides as it goes. A pass for that alone would leave the memory idle.
    const bool must_divide = terms.size() == sizeof...(K) && divides(command_.rule);
    vectorized(simd_, [inputs, weights, sources, must_divide, rule = command_.rule,
                       sums = sums_.data(), count = count_] {
      // These and the captures are copies, which no store in the loops can alias.
      const std::size_t end = count;
      const auto add_at = [inputs, weights, sums](std::size_t i) {
        Sum sum = sums[i];
        ((sum = add_term(sum, weights[K], inputs[K][i])), ...);
        sums[i] = sum;
      };
      const auto divide_at = [rule, sums](std::size_t i) { sums[i] = divide_sum(rule, sums[i]); };
      constexpr std::size_t kPerLine = kLineBytes / sizeof(T);
      std::size_t done = 0;
      for (; done + kPerLine <= end; done += kPerLine) {
        // A line at a time, since a burst of these would stall the additions.
        (prefetch_line<Cache::kFirst>(sources[K] + done, kTileElements * sizeof(T)), ...);
#pragma omp simd
        for (std::size_t i = done; i < done + kPerLine; ++i) add_at(i);
        if (!must_divide) continue;
#pragma omp simd
        for (std::size_t i = done; i < done + kPerLine; ++i) divide_at(i);
      }
      for (; done < end; ++done) {
        add_at(done);
        if (must_divide) divide_at(done);
      }
    });
  }

  template <class T>
  void store() {
    alignas(64) std::array<T, kTileElements> buffer;
    const std::size_t offset = first_ * sizeof(T);
    T* const rounded = writer_.place_for(command_.destinations.front() + offset, buffer.data());
    if constexpr (std::same_as<T, Float16>) {
      round_all(simd_, sums_.data(), count_, rounded);
    } else {
      for_each([rounded](const Sum& sum, std::size_t i) { rounded[i] = round_sum<T>(sum); });
    }
    for (std::byte* destination : command_.destinations) {
      writer_.write(destination + offset, reinterpret_cast<const std::byte*>(rounded),
                    count_ * sizeof(T));
    }
  }

  alignas(64) std::array<Sum, kTileElements> sums_{};
  alignas(64) std::array<std::array<float, kTileElements>, kTermsPerPass> widened_;
  const WeightedSum& command_;
  Simd simd_;
  ResultWriter writer_;
  std::size_t first_ = 0;
  std::size_t count_ = 0;
};

/// Enough tiles that a thread moves about 1 MiB at a time.
std::size_t grain_of(const WeightedSum& sum) {
  const std::size_t tile_bytes =
      kTileElements * size_of(sum.rule.input) * (sum.terms.size() + sum.destinations.size());
  return kTileElements * std::max<std::size_t>(kMiB / tile_bytes, 1);
}

/// The sums have one accumulator.
void run_all(const Processor& processor, std::span<const WeightedSum> sums) {
  // Where the grains of each sum end, when all are numbered together.
  std::vector<std::size_t> ends;
  std::size_t result_bytes = 0;
  for (const WeightedSum& sum : sums) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + divide_up(sum.count, grain_of(sum)));
    result_bytes += sum.count * size_of(sum.rule.output);
  }
  visit_accumulator(sums.front().rule.accumulator, [&]<class Sum>(std::type_identity<Sum>) {
    processor.team.for_ranges(ends.back(), 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t grain = begin; grain < end; ++grain) {
        const std::size_t index = std::ranges::upper_bound(ends, grain) - ends.begin();
        const WeightedSum& sum = sums[index];
        const std::size_t start = (grain - (index == 0 ? 0 : ends[index - 1])) * grain_of(sum);
        const std::size_t stop = std::min(sum.count, start + grain_of(sum));
        SumTile<Sum> tile(sum, processor.simd, result_bytes);
        for (std::size_t first = start; first < stop; first += kTileElements) {
          tile.compute(first, std::min(kTileElements, stop - first));
        }
      }
    });
  });
}

}  // namespace

void run(const Processor& processor, const WeightedSum& sum) { run_all(processor, {&sum, 1}); }

void run(const Processor& processor, const Batch<WeightedSum>& batch) {
  run_all(processor, batch.commands);
}

}  // namespace tensorhold::cpu
