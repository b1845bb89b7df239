// Sorts of long rows, built on a radix sort of unsigned words.
#include <algorithm>
#include <bit>
#include <limits>

#include "engine/cuda/block_sort.h"
#include "engine/cuda/radix_sort.h"
#include "engine/cuda/selection.cuh"
#include "engine/device/memory_pool.h"
#include "engine/ops/sort_key.h"

namespace tensorhold::cuda {
namespace {

constexpr unsigned kItemsInFlight = 4;

/// Calls `store(i, load(i))` for the calling thread's items, with their loads overlapping.
template <class Load, class Store>
__device__ void transform_items(std::size_t count, const Load& load, const Store& store) {
  const std::size_t first = std::size_t{blockIdx.x} * kBlockThreads * kItemsInFlight + threadIdx.x;
  decltype(load(first)) items[kItemsInFlight];
#pragma unroll
  for (unsigned k = 0; k < kItemsInFlight; ++k)
    items[k] = load(std::min(first + k * kBlockThreads, count - 1));
#pragma unroll
  for (unsigned k = 0; k < kItemsInFlight; ++k) {
    if (first + k * kBlockThreads < count) store(first + k * kBlockThreads, items[k]);
  }
}

Grid grid_for_items(std::size_t count) { return Grid::over(divide_up(count, kItemsInFlight)); }

/// Hands out parts of the scratch memory; or, without any, adds up how much that takes.
class Arena {
 public:
  explicit Arena(std::byte* memory) : memory_(memory) {}

  template <class T>
  T* take(std::size_t count) {
    const std::size_t offset = std::exchange(
        size_, size_ + divide_up(count * sizeof(T), kBlockAlignment) * kBlockAlignment);
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + offset);
  }

  std::size_t size() const { return size_; }

 private:
  std::byte* memory_;
  std::size_t size_ = 0;
};

/// Where the kinds of elements end, once they are sorted by their bits as they are.
struct Landmarks {
  enum Kind : unsigned {
    kPositiveZeros,
    kPositiveNumbers,
    kPositives,
    kNegativeZeros,
    kNegativeNumbers,
    kKinds
  };

  std::uint64_t ends[kKinds];
};

template <class Word>
__global__ void find_landmarks(const Word* sorted, std::size_t count, const KeyCodec codec,
                               Landmarks* landmarks) {
  const auto sign = static_cast<Word>(codec.sign_bit());
  const auto infinity = static_cast<Word>(codec.infinity());
  const Word lasts[Landmarks::kKinds] = {0, infinity, static_cast<Word>(sign - 1), sign,
                                         sign | infinity};
  std::size_t low = 0;
  for (std::size_t high = count; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (sorted[middle] <= lasts[threadIdx.x]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  landmarks->ends[threadIdx.x] = low;
}

/// Moves the negative numbers to the front, and for floats reverses them.
template <class Word>
__global__ void __launch_bounds__(kBlockThreads)
    arrange_by_value(const Word* sorted, const Sort sort, const KeyCodec codec,
                     const Landmarks* landmarks) {
  const std::size_t positives = landmarks->ends[Landmarks::kPositives];
  const std::size_t numbers = landmarks->ends[Landmarks::kNegativeNumbers];
  const std::size_t negatives = numbers - positives;
  const auto load = [&](std::size_t i) {
    const std::size_t rank = sort.is_descending ? sort.length - 1 - i : i;
    if (rank < negatives)
      return sorted[codec.holds_floats() ? numbers - 1 - rank : positives + rank];
    return sorted[rank < numbers ? rank - negatives : rank];
  };
  transform_items(sort.length, load, [&](std::size_t i, Word value) {
    reinterpret_cast<Word*>(sort.values)[i] = value;
  });
}

/// The zeros of a float sort, or its NaNs. They tie, so they must keep the order of the input.
template <class Word>
struct Ties {
  Sort sort;
  KeyCodec codec;
  const Landmarks* landmarks;
  Selection selection;
  bool are_nans;

  __device__ Word* values() const {
    const std::uint64_t* ends = landmarks->ends;
    const std::size_t below =
        are_nans ? sort.length - count()
                 : ends[Landmarks::kNegativeNumbers] - ends[Landmarks::kNegativeZeros];
    return reinterpret_cast<Word*>(sort.values) +
           (sort.is_descending ? sort.length - below - count() : below);
  }

  __device__ std::size_t count() const {
    const std::uint64_t* ends = landmarks->ends;
    return are_nans ? ends[Landmarks::kPositives] - ends[Landmarks::kPositiveNumbers] +
                          sort.length - ends[Landmarks::kNegativeNumbers]
                    : ends[Landmarks::kPositiveZeros] + ends[Landmarks::kNegativeZeros] -
                          ends[Landmarks::kPositives];
  }
};

/// Sets `differ` to whether the ties, which are in the order of their bits, are not all alike.
template <class Word>
__global__ void __launch_bounds__(kBlockThreads) select_ties(const Ties<Word> ties, bool* differ) {
  const bool are_mixed = ties.count() > 1 && ties.values()[0] != ties.values()[ties.count() - 1];
  if (thread_index() == 0) *differ = are_mixed;
  if (!are_mixed) return;
  select_chunk(ties.selection, blockIdx.x, reinterpret_cast<const Word*>(ties.sort.input),
               ties.sort.length, [&](Word bits) {
                 return ties.are_nans ? ties.codec.is_nan(bits) : ties.codec.is_zero(bits);
               });
}

template <class Word>
__global__ void __launch_bounds__(kBlockThreads)
    restore_ties(const Ties<Word> ties, const bool* differ) {
  if (!*differ) return;
  Word* values = ties.values();
  visit_chunk(ties.selection, blockIdx.x, [&](std::size_t index, std::uint64_t rank) {
    values[rank] = reinterpret_cast<const Word*>(ties.sort.input)[index];
  });
}

/// Sorts the values of one row by their bits as they are, which saves a pass to make keys.
template <class Word>
class ValueSort {
 public:
  ValueSort(const Sort& sort, Arena& arena)
      : sort_(sort),
        sorted_(arena.take<Word>(sort.length)),
        landmarks_(arena.take<Landmarks>(1)),
        ties_differ_(arena.take<bool>(1)),
        selection_(arena.take<std::uint32_t>(Selection::words_for(sort.length))) {
    radix_sort_keys<Word>(nullptr, space_, nullptr, nullptr, sort.length);
    space_.memory = arena.take<std::byte>(space_.size);
  }

  void run(const Queue& queue) {
    const KeyCodec codec(sort_.dtype, sort_.is_descending);
    radix_sort_keys(queue.stream, space_, reinterpret_cast<const Word*>(sort_.input), sorted_,
                    sort_.length);
    start(queue, find_landmarks<Word>, {1, Landmarks::kKinds}, sorted_, sort_.length, codec,
          landmarks_);
    start(queue, arrange_by_value<Word>, grid_for_items(sort_.length), sorted_, sort_, codec,
          landmarks_);
    if (!codec.holds_floats()) return;
    for (const bool are_nans : {false, true}) {
      const Ties<Word> ties{sort_, codec, landmarks_, {selection_, sort_.length}, are_nans};
      start(queue, select_ties<Word>, {ties.selection.chunks}, ties, ties_differ_);
      start(queue, restore_ties<Word>, {ties.selection.chunks}, ties, ties_differ_);
    }
  }

 private:
  const Sort& sort_;
  Word* sorted_;
  Landmarks* landmarks_;
  bool* ties_differ_;
  std::uint32_t* selection_;
  RadixSpace space_;
};

template <class Word>
__global__ void __launch_bounds__(kBlockThreads)
    make_pairs(const Sort sort, const KeyCodec codec, Word* keys, Word* places) {
  visit_width(codec.width(), [&]<class Bits>(std::type_identity<Bits>) {
    transform_items(
        sort.rows * sort.length,
        [&](std::size_t i) { return reinterpret_cast<const Bits*>(sort.input)[i]; },
        [&](std::size_t i, Bits bits) {
          keys[i] = codec.encode(static_cast<Word>(bits));
          places[i] = static_cast<Word>(i);
        });
  });
}

template <class Word>
__global__ void __launch_bounds__(kBlockThreads)
    key_by_row(std::size_t count, const Divisor length, Word* keys, const Word* places) {
  transform_items(
      count, [&](std::size_t i) { return std::uint64_t{places[i]}; },
      [&](std::size_t i, std::uint64_t place) {
        length.split(place);
        keys[i] = static_cast<Word>(place);
      });
}

template <class Word>
__global__ void __launch_bounds__(kBlockThreads)
    write_results(const Sort sort, const KeyCodec codec, const Divisor length, const Word* keys,
                  const Word* places) {
  transform_items(
      sort.rows * sort.length, [&](std::size_t i) { return std::uint64_t{places[i]}; },
      [&](std::size_t i, std::uint64_t place) {
        if (sort.values != nullptr) {
          // The input is read only where the key is gone, or does not tell the value.
          const Word decoded = codec.decode(keys[i]);
          const bool is_known = sort.rows == 1 && !codec.is_ambiguous(decoded);
          auto bits =
              is_known ? decoded : static_cast<Word>(read_bits(sort.input, place, codec.width()));
          if (sort.dtype == Dtype::kBool) bits = bits != 0 ? 1 : 0;
          write_bits(sort.values, i, codec.width(), bits);
        }
        if (sort.indices != nullptr)
          sort.indices[i] = static_cast<std::int64_t>(length.split(place));
      });
}

/// Sorts the places of all elements by their keys, and then by their rows.
template <class Word>
class PairSort {
 public:
  PairSort(const Sort& sort, Arena& arena)
      : sort_(sort),
        count_(sort.rows * sort.length),
        keys_{arena.take<Word>(count_), arena.take<Word>(count_)},
        places_{arena.take<Word>(count_), arena.take<Word>(count_)} {
    radix_sort_pairs<Word>(nullptr, space_, keys_, places_, count_, 8 * sizeof(Word));
    space_.memory = arena.take<std::byte>(space_.size);
  }

  void run(const Queue& queue) {
    const KeyCodec codec(sort_.dtype, sort_.is_descending);
    const Divisor length(sort_.length);
    const Grid grid = grid_for_items(count_);
    start(queue, make_pairs<Word>, grid, sort_, codec, keys_.current, places_.current);
    radix_sort_pairs(queue.stream, space_, keys_, places_, count_, 8 * codec.width());
    if (sort_.rows > 1) {
      start(queue, key_by_row<Word>, grid, count_, length, keys_.current, places_.current);
      radix_sort_pairs(queue.stream, space_, keys_, places_, count_,
                       std::bit_width(sort_.rows - 1));
    }
    start(queue, write_results<Word>, grid, sort_, codec, length, keys_.current, places_.current);
  }

 private:
  const Sort& sort_;
  std::size_t count_;
  Alternating<Word> keys_;
  Alternating<Word> places_;
  RadixSpace space_;
};

/// Calls `visitor` with the way to carry out a sort.
template <class Visitor>
void visit_method(const Sort& sort, Arena& arena, const Visitor& visitor) {
  const std::size_t width = size_of(sort.dtype);
  if (sort.rows == 1 && sort.indices == nullptr && width >= 4) {
    if (width == 4) return visitor(ValueSort<std::uint32_t>(sort, arena));
    return visitor(ValueSort<std::uint64_t>(sort, arena));
  }
  if (width <= 4 && sort.rows * sort.length <= std::numeric_limits<std::uint32_t>::max()) {
    return visitor(PairSort<std::uint32_t>(sort, arena));
  }
  visitor(PairSort<std::uint64_t>(sort, arena));
}

}  // namespace

std::size_t scratch_bytes(const Sort& sort) {
  Arena arena(nullptr);
  if (!fits_block_sort(sort)) visit_method(sort, arena, [](const auto& /*method*/) {});
  return arena.size();
}

void launch(const Queue& queue, const Sort& sort) {
  if (fits_block_sort(sort)) return launch_block_sort(queue, sort);
  Arena arena(queue.scratch);
  visit_method(sort, arena, [&](auto method) { method.run(queue); });
}

}  // namespace tensorhold::cuda
