// Runs a sorting network on a tile of each input at a time, so that every comparator is a vector
// minimum and maximum.
#include <algorithm>
#include <array>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/result_writer.h"
#include "engine/ops/order_key.h"
#include "engine/ops/sorting_network.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kLanes = 128;

std::size_t bytes_for_one_thread(const TrimmedMean& mean) {
  return mean.inputs.size() * kLanes * std::max<std::size_t>(size_of(mean.rule.input), 4);
}

template <class Key>
void sort_lanes(Simd simd, Key* keys, std::size_t rows) {
  vectorized(simd, [keys, rows] {
    for_each_comparator(rows, [keys](std::size_t i, std::size_t j) {
      Key* lower = keys + (i * kLanes);
      Key* upper = keys + (j * kLanes);
      TENSORHOLD_INDEPENDENT
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const Key a = lower[lane];
        const Key b = upper[lane];
        lower[lane] = std::min(a, b);
        upper[lane] = std::max(a, b);
      }
    });
  });
}

template <class T>
void load_keys(Simd simd, const TrimmedMean& mean, std::size_t first, std::size_t count,
               KeyOf<T>* keys) {
  vectorized(simd, [&mean, first, count, keys] {
    const std::size_t lanes = count;
    KeyOf<T>* row = keys;
    for (const std::byte* input : mean.inputs) {
      const T* elements = reinterpret_cast<const T*>(input) + first;
      TENSORHOLD_INDEPENDENT
      for (std::size_t lane = 0; lane < lanes; ++lane)
        row[lane] = order_key(widen<KeyValue<T>>(elements[lane]));
      std::fill(row + lanes, row + kLanes, 0);
      row += kLanes;
    }
  });
}

template <class T>
void average_kept(Simd simd, const TrimmedMean& mean, const KeyOf<T>* keys,
                  std::array<T, kLanes>& result) {
  using Sum = MeanAccumulator<T>;
  vectorized(simd, [&] {
    const SumRule rule = mean.rule;
    std::array<Sum, kLanes> sums;
    sums.fill(as_sum<Sum>(rule.start));
    for (std::size_t row = mean.dropped; row < mean.inputs.size() - mean.dropped; ++row) {
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        sums[lane] += widen<Sum>(from_order_key<KeyValue<T>>(keys[(row * kLanes) + lane]));
      }
    }
    if constexpr (FloatElement<T>) {
      const KeyOf<T>* largest = keys + ((mean.inputs.size() - 1) * kLanes);
      for (std::size_t lane = 0; mean.keeps_nan && lane < kLanes; ++lane) {
        const auto value = from_order_key<KeyValue<T>>(largest[lane]);
        sums[lane] = is_nan(value) ? value : sums[lane];
      }
    }
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      result[lane] = round_sum<T>(divide_sum(rule, sums[lane]));
  });
}

}  // namespace

std::size_t scratch_bytes(const Team& team, const TrimmedMean& mean) {
  return bytes_for_one_thread(mean) * team.size();
}

void run(const Processor& processor, const TrimmedMean& mean) {
  const std::size_t grain = kLanes * std::max<std::size_t>(kMiB / bytes_for_one_thread(mean), 1);
  const bool is_in_place = std::ranges::count(mean.inputs, mean.destination) > 0;
  visit_dtype(mean.rule.input, [&]<class T>(std::type_identity<T>) {
    processor.team.for_ranges(mean.count, grain, [&](std::size_t begin, std::size_t end) {
      auto* keys = reinterpret_cast<KeyOf<T>*>(processor.scratch +
                                               (Team::member() * bytes_for_one_thread(mean)));
      const ResultWriter writer(mean.count * sizeof(T), is_in_place);
      alignas(64) std::array<T, kLanes> result{};
      for (std::size_t first = begin; first < end; first += kLanes) {
        const std::size_t count = std::min(kLanes, end - first);
        load_keys<T>(processor.simd, mean, first, count, keys);
        sort_lanes(processor.simd, keys, mean.inputs.size());
        average_kept<T>(processor.simd, mean, keys, result);
        writer.write(mean.destination + (first * sizeof(T)),
                     std::as_bytes(std::span(result)).data(), count * sizeof(T));
      }
    });
  });
}

}  // namespace tensorhold::cpu
