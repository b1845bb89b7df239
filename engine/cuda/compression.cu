#include <algorithm>

#include "engine/cuda/grid.cuh"
#include "engine/cuda/selection.cuh"

namespace tensorhold::cuda {
namespace {

/// A thread takes a quarter of a bitmap's word.
constexpr unsigned kQuarter = kElementsPerBitmapWord / 4;

template <class T>
using Quarter = Pack<T, kQuarter>;

/// Elements past `count` read as zeros, which are never marked.
template <class T>
__device__ Quarter<T> load_quarter(const std::byte* array, std::size_t first, std::size_t count) {
  const T* elements = reinterpret_cast<const T*>(array) + first;
  if (first + kQuarter <= count) return *reinterpret_cast<const Quarter<T>*>(elements);
  Quarter<T> quarter{};
#pragma unroll
  for (unsigned i = 0; i < kQuarter; ++i) {
    if (first + i < count) quarter.lanes[i] = elements[i];
  }
  return quarter;
}

template <class T>
__device__ void store_quarter(const Quarter<T>& quarter, std::byte* array, std::size_t first,
                              std::size_t count) {
  T* elements = reinterpret_cast<T*>(array) + first;
  if (first + kQuarter <= count) {
    *reinterpret_cast<Quarter<T>*>(elements) = quarter;
    return;
  }
#pragma unroll
  for (unsigned i = 0; i < kQuarter; ++i) {
    if (first + i < count) elements[i] = quarter.lanes[i];
  }
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    encode_bitmap(const EncodeBitmap encode, const Threshold<T> threshold) {
  const std::size_t count = encode.header.element_count;
  const std::size_t first = thread_index() * kQuarter;
  Quarter<T> quarter = load_quarter<T>(encode.input, first, count);
  Mark bits = 0;
#pragma unroll
  for (unsigned i = 0; i < kQuarter; ++i) {
    const Mark mark = threshold.mark(quarter.lanes[i]);
    quarter.lanes[i] = threshold.shift(quarter.lanes[i], mark, -1);
    bits |= mark << i;
  }
  if (encode.residual != nullptr && (bits != 0 || encode.residual != encode.input)) {
    store_quarter(quarter, encode.residual, first, count);
  }
  bits <<= first % kElementsPerBitmapWord;
  bits |= __shfl_xor_sync(kWholeWarp, bits, 1);
  bits |= __shfl_xor_sync(kWholeWarp, bits, 2);
  if (first % kElementsPerBitmapWord == 0 && first <= count) {
    encode.code[CodeHeader::kWords + first / kElementsPerBitmapWord] = bits;
  }
  if (first == 0) *reinterpret_cast<CodeHeader*>(encode.code) = encode.header;
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    decode_bitmap(const DecodeBitmap decode, const Threshold<T> threshold) {
  const std::size_t count = decode.header.element_count;
  const std::size_t first = thread_index() * kQuarter;
  if (first >= count) return;
  const Mark word = decode.code[CodeHeader::kWords + first / kElementsPerBitmapWord];
  Quarter<T> quarter = load_quarter<T>(decode.target, first, count);
  const Mark bits = word >> first % kElementsPerBitmapWord;
#pragma unroll
  for (unsigned i = 0; i < kQuarter; ++i)
    quarter.lanes[i] = threshold.shift(quarter.lanes[i], bits >> i, 1);
  store_quarter(quarter, decode.target, first, count);
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    select_entries(const SelectEntries select, const Threshold<T> threshold) {
  select_chunk(select.selection, reinterpret_cast<const T*>(select.input),
               select.header.element_count,
               [&](T element) { return (threshold.mark(element) & kSent) != 0; });
}

/// The selected indices are listed first, so that each thread then has one element to wait for.
__global__ void __launch_bounds__(kBlockThreads) list_entries(const EncodeThreshold encode) {
  visit_chunk(encode.selection, [&](std::size_t index, std::uint64_t rank) {
    if (rank < encode.header.entry_count)
      encode.code[CodeHeader::kWords + rank] = static_cast<std::int32_t>(index);
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    send_entries(const EncodeThreshold encode, const Threshold<T> threshold) {
  const std::size_t rank = thread_index();
  if (rank == 0) *reinterpret_cast<CodeHeader*>(encode.code) = encode.header;
  if (rank >= encode.header.entry_count) return;
  std::int32_t& entry = encode.code[CodeHeader::kWords + rank];
  const std::size_t index = entry;
  const T element = reinterpret_cast<const T*>(encode.input)[index];
  const Mark mark = threshold.mark(element);
  entry = make_entry(index, mark);
  if (encode.residual != nullptr)
    reinterpret_cast<T*>(encode.residual)[index] = threshold.shift(element, mark, -1);
}

__global__ void check_entries(const CheckEntries check, std::uint32_t* seen) {
  if (thread_index() >= check.header.entry_count) return;
  const std::uint32_t index = index_of_entry(check.code[CodeHeader::kWords + thread_index()]);
  const std::uint32_t bit = 1U << (index % 32);
  if (index >= check.header.element_count) {
    atomicOr(check.faults, kEntryOutOfRange);
  } else if ((atomicOr(seen + index / 32, bit) & bit) != 0) {
    atomicOr(check.faults, kEntryRepeated);
  }
}

template <class T>
__global__ void decode_entries(const DecodeThreshold decode, const Threshold<T> threshold) {
  if (thread_index() >= decode.header.entry_count) return;
  const std::int32_t entry = decode.code[CodeHeader::kWords + thread_index()];
  T& element = reinterpret_cast<T*>(decode.target)[index_of_entry(entry)];
  element = threshold.shift(element, mark_of_entry(entry), 1);
}

}  // namespace

void launch(const Queue& queue, const EncodeBitmap& encode) {
  visit_float(encode.dtype, [&]<class T>(std::type_identity<T>) {
    start(queue, encode_bitmap<T>, Grid::over(4 * bitmap_words(encode.header.element_count)),
          encode, Threshold<T>(encode.header.threshold));
  });
}

void launch(const Queue& queue, const DecodeBitmap& decode) {
  visit_float(decode.dtype, [&]<class T>(std::type_identity<T>) {
    start(queue, decode_bitmap<T>, Grid::over(divide_up(decode.header.element_count, kQuarter)),
          decode, Threshold<T>(decode.header.threshold));
  });
}

void launch(const Queue& queue, const SelectEntries& select) {
  visit_float(select.dtype, [&]<class T>(std::type_identity<T>) {
    start(queue, select_entries<T>, {select.selection.chunks}, select,
          Threshold<T>(select.header.threshold));
  });
}

void launch(const Queue& queue, const EncodeThreshold& encode) {
  if (encode.header.entry_count > 0) start(queue, list_entries, {encode.selection.chunks}, encode);
  visit_float(encode.dtype, [&]<class T>(std::type_identity<T>) {
    start(queue, send_entries<T>, Grid::over(std::max(encode.header.entry_count, 1)), encode,
          Threshold<T>(encode.header.threshold));
  });
}

std::size_t scratch_bytes(const CheckEntries& check) { return check.seen_bytes(); }

void launch(const Queue& queue, const CheckEntries& command) {
  check(cudaMemsetAsync(queue.scratch, 0, command.seen_bytes(), queue.stream), "clear memory");
  check(cudaMemsetAsync(command.faults, 0, sizeof *command.faults, queue.stream), "clear memory");
  start(queue, check_entries, Grid::over(command.header.entry_count), command,
        reinterpret_cast<std::uint32_t*>(queue.scratch));
}

void launch(const Queue& queue, const DecodeThreshold& decode) {
  visit_float(decode.dtype, [&]<class T>(std::type_identity<T>) {
    start(queue, decode_entries<T>, Grid::over(decode.header.entry_count), decode,
          Threshold<T>(decode.header.threshold));
  });
}

}  // namespace tensorhold::cuda
