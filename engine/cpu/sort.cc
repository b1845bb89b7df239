// Sorts unsigned entries with Highway's vector quicksort. Threads take whole rows if there are
// enough; otherwise each row is first dealt into buckets of about equal size.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <random>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"
#include "engine/ops/sort_key.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kBuckets = 256;
constexpr std::size_t kSamplesPerBucket = 16;
constexpr std::size_t kCells = 16 * kKiB;
constexpr std::size_t kMinDealtLength = 128 * kKiB;

bool is_dealt(const Team& team, const Sort& sort) {
  return sort.length >= kMinDealtLength && sort.rows < team.size();
}

template <class Entry>
void sort_entries(const hwy::Sorter& sorter, std::span<Entry> entries) {
  using Native = std::conditional_t<sizeof(Entry) == 16, hwy::uint128_t, Entry>;
  sorter(reinterpret_cast<Native*>(entries.data()), entries.size(), hwy::SortAscending());
}

/// One row of a sort, whose elements are `Bits`.
template <class Entries, class Bits>
class SortedRow {
 public:
  using Key = Entries::Key;
  using Entry = Entries::Entry;

  SortedRow(const Sort& sort, const KeyCodec& codec, std::size_t row)
      : codec_(codec),
        input_(reinterpret_cast<const Bits*>(sort.input) + (row * sort.length), sort.length),
        values_(sort.values == nullptr
                    ? nullptr
                    : reinterpret_cast<Bits*>(sort.values) + (row * sort.length)),
        indices_(sort.indices == nullptr ? nullptr : sort.indices + (row * sort.length)) {}

  /// Makes the entries of the elements from `first` on, and says whether one of those is unusual.
  bool encode(Simd simd, std::size_t first, std::span<Entry> entries) const {
    Key unusual = 0;
    vectorized(simd, [&] {
      const KeyCodec codec = codec_;
      const Bits* input = input_.data() + first;
      Entry* const local = entries.data();
      const std::size_t count = entries.size();
      const std::size_t start = first;
      Key found = 0;
      TENSORHOLD_INDEPENDENT
      for (std::size_t i = 0; i < count; ++i) {
        local[i] = Entries::make(codec.encode(Key{input[i]}), start + i);
        found |= codec.is_unusual(Key{input[i]}) ? 1 : 0;
      }
      unusual = found;
    });
    return unusual != 0;
  }

  /// Writes the results from `first` on.
  void decode(Simd simd, std::size_t first, std::span<const Entry> entries) const {
    vectorized(simd, [row = *this, first, entries] {
      const SortedRow local = row;
      const std::span<const Entry> sorted = entries;
      const std::size_t count = sorted.size();
      if (Bits* values = local.values_) {
        values += first;
        TENSORHOLD_INDEPENDENT
        for (std::size_t i = 0; i < count; ++i) {
          values[i] = static_cast<Bits>(local.codec_.decode(Entries::key(sorted[i])));
        }
      }
      if constexpr (Entries::kIsIndexed)
        std::ranges::transform(sorted, local.indices_ + first, Entries::index);
    });
  }

  /// Decoding makes all zeros alike, and all NaNs. This puts the input's own back, in their order.
  void restore_unusual() const {
    if (values_ == nullptr) return;
    const auto start_of = [&](Key bits) {
      return std::ranges::lower_bound(values_, values_ + input_.size(), codec_.encode(bits), {},
                                      [&](Key value) { return codec_.encode(value); });
    };
    std::size_t zeros = start_of(0) - values_;
    std::size_t nans = start_of(static_cast<Key>(codec_.quiet_nan())) - values_;
    for (const Bits bits : input_) {
      if (codec_.is_zero(Key{bits})) values_[zeros++] = bits;
      if (codec_.is_nan(Key{bits})) values_[nans++] = bits;
    }
  }

 private:
  KeyCodec codec_;
  std::span<const Bits> input_;
  Bits* values_;
  std::int64_t* indices_;
};

/// Finds the bucket of an entry with one look-up. The range in which nearly all samples lie is cut
/// into equal cells, and each bucket takes cells with its share of the samples.
template <class Entry>
class BucketMap {
 public:
  explicit BucketMap(std::span<const Entry> sorted_samples)
      : low_(sorted_samples[kSamplesPerBucket]), high_(sorted_samples.rbegin()[kSamplesPerBucket]) {
    while ((high_ - low_) >> shift_ >= kCells) ++shift_;
    auto sample = sorted_samples.begin();
    for (std::size_t cell = 0; cell < kCells; ++cell) {
      while (sample + 1 != sorted_samples.end() && cell_of(*sample) < cell) ++sample;
      buckets_.at(cell) =
          static_cast<std::uint8_t>((sample - sorted_samples.begin()) / kSamplesPerBucket);
    }
  }

  std::size_t operator()(Entry entry) const { return buckets_[cell_of(entry)]; }

 private:
  std::size_t cell_of(Entry entry) const {
    return static_cast<std::size_t>((std::min(std::max(entry, low_), high_) - low_) >> shift_);
  }

  Entry low_;
  Entry high_;
  std::uint16_t shift_ = 0;
  std::array<std::uint8_t, kCells> buckets_{};
};

/// Sorts one row with the whole team.
template <class Row>
class Dealer {
 public:
  using Entry = Row::Entry;

  Dealer(const Processor& processor, const Row& row, std::size_t length)
      : processor_(processor),
        row_(row),
        entries_(reinterpret_cast<Entry*>(processor.scratch), length),
        places_(4 * processor.team.size()) {}

  void sort() {
    const BucketMap<Entry> bucket_of(sample());
    for_each_entry([&](Places& sizes, Entry entry) { ++sizes[bucket_of(entry)]; });
    std::array<std::size_t, kBuckets + 1> starts{};
    for (std::size_t bucket = 0, total = 0; bucket < kBuckets; starts.at(++bucket) = total) {
      for (Places& places : places_) total += std::exchange(places.at(bucket), total);
    }
    for_each_entry([&bucket_of, entries = entries_.data()](Places& places, Entry entry) {
      Entry* place = entries + places[bucket_of(entry)]++;
      *place = entry;
      __builtin_prefetch(place + (128 / sizeof entry), 1);
    });
    processor_.team.for_ranges(kBuckets, 1, [&](std::size_t begin, std::size_t end) {
      const std::span<Entry> bucket =
          entries_.subspan(starts.at(begin), starts.at(end) - starts.at(begin));
      sort_entries(hwy::Sorter(), bucket);
      row_.decode(processor_.simd, starts.at(begin), bucket);
    });
    if (has_unusual_) row_.restore_unusual();
  }

 private:
  /// For one chunk of the row: how many entries it has for each bucket, and then where they go.
  using Places = std::array<std::size_t, kBuckets>;

  std::vector<Entry> sample() const {
    std::vector<Entry> samples(kBuckets * kSamplesPerBucket);
    std::mt19937_64 random(entries_.size());
    for (Entry& entry : samples)
      row_.encode(processor_.simd, random() % entries_.size(), {&entry, 1});
    sort_entries<Entry>(hwy::Sorter(), samples);
    return samples;
  }

  template <class Visitor>
  void for_each_entry(const Visitor& visitor) {
    const std::size_t chunk_size = divide_up(entries_.size(), places_.size());
    processor_.team.for_ranges(places_.size(), 1, [&](std::size_t begin, std::size_t end) {
      std::array<Entry, 512> memory{};
      for (std::size_t chunk = begin; chunk < end; ++chunk) {
        Places& places = places_[chunk];
        const std::size_t stop = std::min(entries_.size(), (chunk + 1) * chunk_size);
        for (std::size_t first = chunk * chunk_size; first < stop; first += memory.size()) {
          const std::span<Entry> batch(memory.data(), std::min(memory.size(), stop - first));
          if (row_.encode(processor_.simd, first, batch) && !has_unusual_) has_unusual_ = true;
          for (const Entry entry : batch) visitor(places, entry);
        }
      }
    });
  }

  const Processor& processor_;
  const Row& row_;
  std::span<Entry> entries_;
  std::vector<Places> places_;
  std::atomic<bool> has_unusual_ = false;
};

template <class Row>
void sort_rows(const Processor& processor, const Sort& sort) {
  const KeyCodec codec(sort.dtype, sort.is_descending);
  if (is_dealt(processor.team, sort)) {
    for (std::size_t i = 0; i < sort.rows; ++i)
      Dealer<Row>(processor, {sort, codec, i}, sort.length).sort();
    return;
  }
  const std::size_t grain = std::max<std::size_t>(16 * kKiB / sort.length, 1);
  processor.team.for_ranges(sort.rows, grain, [&](std::size_t begin, std::size_t end) {
    const hwy::Sorter sorter;
    const std::span entries(
        reinterpret_cast<Row::Entry*>(processor.scratch) + (Team::member() * sort.length),
        sort.length);
    for (std::size_t i = begin; i < end; ++i) {
      const Row row(sort, codec, i);
      const bool has_unusual = row.encode(processor.simd, 0, entries);
      sort_entries(sorter, entries);
      row.decode(processor.simd, 0, entries);
      if (has_unusual) row.restore_unusual();
    }
  });
}

}  // namespace

std::size_t scratch_bytes(const Team& team, const Sort& sort) {
  const std::size_t entry =
      visit_entries(size_of(sort.dtype), sort.length, sort.indices != nullptr,
                    []<class Entries>(Entries) { return sizeof(typename Entries::Entry); });
  return sort.length * entry * (is_dealt(team, sort) ? 1 : team.size());
}

void run(const Processor& processor, const Sort& sort) {
  visit_entries(size_of(sort.dtype), sort.length, sort.indices != nullptr,
                [&]<class Entries>(Entries) {
                  visit_width(size_of(sort.dtype), [&]<class Bits>(std::type_identity<Bits>) {
                    if constexpr (sizeof(Bits) <= sizeof(typename Entries::Key))
                      sort_rows<SortedRow<Entries, Bits>>(processor, sort);
                  });
                });
}

}  // namespace tensorhold::cpu
