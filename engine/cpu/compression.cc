#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/result_writer.h"

namespace tensorhold::cpu {
namespace {

/// Elements are marked in strips of this many, in the first-level cache.
constexpr std::size_t kStripElements = 512;
constexpr std::size_t kStripWords = kStripElements / kElementsPerBitmapWord;
constexpr std::size_t kGrainElements = 64 * kKiB;

static_assert(Selection::kChunkElements % kStripElements == 0);

using StripMarks = std::array<Mark, kStripElements>;

/// Makes a word of every `Group` marks, each shifted by its place in the group. Joining neighbours
/// in rounds keeps whole vectors busy, which a reduction for each word does not.
template <std::size_t Group, std::size_t Joined = 1, std::size_t Count>
void pack(const std::array<Mark, Count>& parts, std::span<std::uint32_t> words) {
  if constexpr (Joined == Group) {
    std::copy_n(parts.begin(), words.size(), words.begin());
  } else {
    alignas(64) std::array<Mark, Count / 2> pairs;
    for (std::size_t i = 0; i < pairs.size(); ++i)
      pairs[i] = parts[2 * i] | (parts[(2 * i) + 1] << Joined);
    pack<Group, 2 * Joined>(pairs, words);
  }
}

/// The residuals may take the place of the elements.
template <class T>
void encode_strip(Simd simd, const Threshold<T>& given, std::span<const T> elements, T* residuals,
                  std::span<std::uint32_t> code) {
  vectorized(simd, [&] {
    const Threshold<T> threshold = given;
    const T* const input = elements.data();
    const std::size_t count = elements.size();
    T* const residual = residuals;
    alignas(64) StripMarks marks;
    const auto encode_at = [&](std::size_t i) {
      const T element = input[i];
      marks[i] = threshold.mark(element);
      residual[i] = threshold.residual(element);
    };
    constexpr std::size_t kBlock = 64;
    std::size_t done = 0;
    for (; done + kBlock <= count; done += kBlock) {
      // A few lines at a time, since a burst of these would stall the work.
      for (std::size_t at = 0; at < kBlock * sizeof(T); at += kLineBytes)
        prefetch_line<Cache::kSecond>(input + done, kPrefetchDistance + at);
      TENSORHOLD_INDEPENDENT
      for (std::size_t i = 0; i < kBlock; ++i) encode_at(done + i);
    }
    for (; done < count; ++done) encode_at(done);
    std::fill(marks.begin() + count, marks.end(), 0);
    pack<kElementsPerBitmapWord>(marks, code);
  });
}

template <class T>
void decode_range(Simd simd, const Threshold<T>& given, const std::uint32_t* code,
                  std::span<T> elements) {
  vectorized(simd, [&] {
    const Threshold<T> threshold = given;
    const auto add_word = [&threshold](Mark word, T* target, unsigned count) {
#pragma omp simd
      for (unsigned i = 0; i < count; ++i) target[i] = threshold.add(target[i], word >> i);
    };
    const std::size_t words = elements.size() / kElementsPerBitmapWord;
    T* target = elements.data();
    for (std::size_t i = 0; i < words; ++i, target += kElementsPerBitmapWord) {
      add_word(code[i], target, kElementsPerBitmapWord);
    }
    add_word(code[words], target, elements.size() % kElementsPerBitmapWord);
  });
}

/// Returns how many it selects.
template <class T>
std::uint32_t select_chunk(Simd simd, const Threshold<T>& given, std::span<const T> elements,
                           std::uint32_t* words) {
  std::uint32_t selected = 0;
  vectorized(simd, [&] {
    const Threshold<T> threshold = given;
    std::span unwritten(words, Selection::kChunkWords);
    for (std::size_t first = 0; first < elements.size(); first += kStripElements) {
      const T* const input = elements.data() + first;
      const std::size_t count = std::min(kStripElements, elements.size() - first);
      alignas(64) StripMarks marks;
      for (std::size_t i = 0; i < count; ++i) marks[i] = threshold.mark(input[i]) & kSent;
      std::fill(marks.begin() + count, marks.end(), 0);
      pack<32>(marks, unwritten.first(kStripElements / 32));
      unwritten = unwritten.subspan(kStripElements / 32);
    }
    std::ranges::fill(unwritten, 0);
    // In here, since the baseline has no instruction that counts bits.
    selected = std::transform_reduce(
        words, words + Selection::kChunkWords, 0U, std::plus{},
        [](std::uint32_t word) { return static_cast<unsigned>(std::popcount(word)); });
  });
  return selected;
}

template <class T>
void encode_chunk(const EncodeThreshold& encode, std::size_t chunk, std::size_t first_entry) {
  const Threshold<T> threshold(encode.header.threshold);
  const auto* input = reinterpret_cast<const T*>(encode.input);
  const std::size_t limit = encode.header.entry_count;
  // The indices are listed first, so that the loads of their elements overlap.
  std::int32_t* entries = encode.code + CodeHeader::kWords;
  std::size_t end = first_entry;
  for (std::size_t word = chunk * Selection::kChunkWords;
       word < (chunk + 1) * Selection::kChunkWords; ++word) {
    for (std::uint32_t bits = encode.selection.bits[word]; bits != 0 && end < limit;
         bits &= bits - 1) {
      const std::size_t index = (32 * word) + std::countr_zero(bits);
      __builtin_prefetch(input + index);
      entries[end++] = static_cast<std::int32_t>(index);
    }
  }
  for (std::size_t i = first_entry; i < end; ++i) {
    const std::size_t index = entries[i];
    const Mark mark = threshold.mark(input[index]);
    entries[i] = make_entry(index, mark);
    if (encode.residual != nullptr)
      reinterpret_cast<T*>(encode.residual)[index] = threshold.residual(input[index]);
  }
}

}  // namespace

void run(const Processor& processor, const EncodeBitmap& encode) {
  const std::size_t count = encode.header.element_count;
  std::memcpy(encode.code, &encode.header, sizeof encode.header);
  const std::span code(encode.code + CodeHeader::kWords, bitmap_words(count));
  visit_float(encode.dtype, [&]<class T>(std::type_identity<T>) {
    const Threshold<T> threshold(encode.header.threshold);
    processor.team.for_ranges(
        code.size(), kGrainElements / kElementsPerBitmapWord,
        [&](std::size_t begin, std::size_t end) {
          const ResultWriter writer(count * sizeof(T), encode.residual == encode.input);
          alignas(64) std::array<T, kStripElements> buffer{};
          for (std::size_t word = begin; word < end; word += kStripWords) {
            const std::size_t first = word * kElementsPerBitmapWord;
            const std::span input(reinterpret_cast<const T*>(encode.input) + first,
                                  std::min(kStripElements, count - first));
            const std::span words = code.subspan(word, std::min(kStripWords, end - word));
            if (encode.residual == nullptr) {
              encode_strip(processor.simd, threshold, input, buffer.data(), words);
              continue;
            }
            std::byte* destination = encode.residual + (first * sizeof(T));
            T* residuals = writer.place_for(destination, buffer.data());
            encode_strip(processor.simd, threshold, input, residuals, words);
            writer.write(destination, reinterpret_cast<const std::byte*>(residuals),
                         input.size_bytes());
          }
        });
  });
}

void run(const Processor& processor, const DecodeBitmap& decode) {
  visit_float(decode.dtype, [&]<class T>(std::type_identity<T>) {
    const Threshold<T> threshold(decode.header.threshold);
    processor.team.for_ranges(
        decode.header.element_count, kGrainElements, [&](std::size_t begin, std::size_t end) {
          decode_range(processor.simd, threshold,
                       decode.code + CodeHeader::kWords + (begin / kElementsPerBitmapWord),
                       std::span(reinterpret_cast<T*>(decode.target) + begin, end - begin));
        });
  });
}

void run(const Processor& processor, const SelectEntries& select) {
  const std::size_t count = select.header.element_count;
  visit_float(select.dtype, [&]<class T>(std::type_identity<T>) {
    const Threshold<T> threshold(select.header.threshold);
    processor.team.for_ranges(select.selection.chunks, 4, [&](std::size_t begin, std::size_t end) {
      for (std::size_t chunk = begin; chunk < end; ++chunk) {
        const std::size_t first = chunk * Selection::kChunkElements;
        const std::span input(reinterpret_cast<const T*>(select.input) + first,
                              std::min(Selection::kChunkElements, count - first));
        select.selection.sizes[chunk] =
            select_chunk(processor.simd, threshold, input,
                         select.selection.bits + (chunk * Selection::kChunkWords));
      }
    });
  });
}

void run(const Processor& processor, const EncodeThreshold& encode) {
  std::memcpy(encode.code, &encode.header, sizeof encode.header);
  const std::span sizes(encode.selection.sizes, encode.selection.chunks);
  std::vector<std::size_t> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), std::size_t{0});
  visit_float(encode.dtype, [&]<class T>(std::type_identity<T>) {
    processor.team.for_ranges(sizes.size(), 4, [&](std::size_t begin, std::size_t end) {
      for (std::size_t chunk = begin; chunk < end; ++chunk)
        encode_chunk<T>(encode, chunk, starts[chunk]);
    });
  });
}

std::size_t scratch_bytes(const Team& /*team*/, const CheckEntries& check) {
  return check.seen_bytes();
}

void run(const Processor& processor, const CheckEntries& check) {
  std::memset(processor.scratch, 0, check.seen_bytes());
  auto* seen = reinterpret_cast<std::uint32_t*>(processor.scratch);
  std::atomic<std::uint32_t> faults = 0;
  processor.team.for_ranges(
      check.header.entry_count, kGrainElements, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end && faults == 0; ++i) {
          const std::uint32_t index = index_of_entry(check.code[CodeHeader::kWords + i]);
          const std::uint32_t bit = 1U << (index % 32);
          if (std::cmp_greater_equal(index, check.header.element_count)) {
            faults |= kEntryOutOfRange;
          } else if ((std::atomic_ref(seen[index / 32]).fetch_or(bit) & bit) != 0) {
            faults |= kEntryRepeated;
          }
        }
      });
  *check.faults = faults;
}

void run(const Processor& processor, const DecodeThreshold& decode) {
  visit_float(decode.dtype, [&]<class T>(std::type_identity<T>) {
    const Threshold<T> threshold(decode.header.threshold);
    processor.team.for_ranges(
        decode.header.entry_count, 16 * kKiB, [&](std::size_t begin, std::size_t end) {
          for (const std::int32_t entry :
               std::span(decode.code + CodeHeader::kWords + begin, end - begin)) {
            T& element = reinterpret_cast<T*>(decode.target)[index_of_entry(entry)];
            element = threshold.add(element, mark_of_entry(entry));
          }
        });
  });
}

}  // namespace tensorhold::cpu
