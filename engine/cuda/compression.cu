#include <algorithm>
#include <vector>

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
struct EncodeBitmapTask {
  std::size_t blocks() const {
    return Grid::over(4 * bitmap_words(encode.header.element_count)).blocks;
  }

  __device__ void run(unsigned block) const {
    const std::size_t count = encode.header.element_count;
    const std::size_t first = thread_in(block) * kQuarter;
    Quarter<T> quarter = load_quarter<T>(encode.input, first, count);
    Mark bits = 0;
#pragma unroll
    for (unsigned i = 0; i < kQuarter; ++i) {
      const Mark mark = threshold.mark(quarter.lanes[i]);
      quarter.lanes[i] = threshold.residual(quarter.lanes[i]);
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

  EncodeBitmap encode;
  Threshold<T> threshold{encode.header.threshold};
};

template <class T>
struct DecodeBitmapTask {
  std::size_t blocks() const {
    return divide_up(decode.header.element_count, kQuarter * kBlockThreads);
  }

  __device__ void run(unsigned block) const {
    const std::size_t count = decode.header.element_count;
    const std::size_t first = thread_in(block) * kQuarter;
    if (first >= count) return;
    const Mark word = decode.code[CodeHeader::kWords + first / kElementsPerBitmapWord];
    Quarter<T> quarter = load_quarter<T>(decode.target, first, count);
    const Mark bits = word >> first % kElementsPerBitmapWord;
#pragma unroll
    for (unsigned i = 0; i < kQuarter; ++i)
      quarter.lanes[i] = threshold.add(quarter.lanes[i], bits >> i);
    store_quarter(quarter, decode.target, first, count);
  }

  DecodeBitmap decode;
  Threshold<T> threshold{decode.header.threshold};
};

template <class T>
struct SelectTask {
  std::size_t blocks() const { return select.selection.chunks; }

  __device__ void run(unsigned block) const {
    select_chunk(select.selection, block, reinterpret_cast<const T*>(select.input),
                 select.header.element_count,
                 [&](T element) { return (threshold.mark(element) & kSent) != 0; });
  }

  SelectEntries select;
  Threshold<T> threshold{select.header.threshold};
};

/// The selected indices are listed first, so that each thread then has one element to wait for.
struct ListTask {
  std::size_t blocks() const { return encode.header.entry_count > 0 ? encode.selection.chunks : 0; }

  __device__ void run(unsigned block) const {
    visit_chunk(encode.selection, block, [&](std::size_t index, std::uint64_t rank) {
      if (rank < encode.header.entry_count)
        encode.code[CodeHeader::kWords + rank] = static_cast<std::int32_t>(index);
    });
  }

  EncodeThreshold encode;
};

template <class T>
struct SendTask {
  std::size_t blocks() const { return Grid::over(std::max(encode.header.entry_count, 1)).blocks; }

  __device__ void run(unsigned block) const {
    const std::size_t rank = thread_in(block);
    if (rank == 0) *reinterpret_cast<CodeHeader*>(encode.code) = encode.header;
    if (rank >= encode.header.entry_count) return;
    std::int32_t& entry = encode.code[CodeHeader::kWords + rank];
    const std::size_t index = entry;
    const T element = reinterpret_cast<const T*>(encode.input)[index];
    const Mark mark = threshold.mark(element);
    entry = make_entry(index, mark);
    if (encode.residual != nullptr)
      reinterpret_cast<T*>(encode.residual)[index] = threshold.residual(element);
  }

  EncodeThreshold encode;
  Threshold<T> threshold{encode.header.threshold};
};

struct ClearTask {
  std::size_t blocks() const { return 1; }

  __device__ void run(unsigned /*block*/) const {
    if (threadIdx.x == 0) *word = 0;
  }

  std::uint32_t* word;
};

struct CheckTask {
  std::size_t blocks() const { return Grid::over(check.header.entry_count).blocks; }

  __device__ void run(unsigned block) const {
    if (thread_in(block) >= check.header.entry_count) return;
    const std::uint32_t index = index_of_entry(check.code[CodeHeader::kWords + thread_in(block)]);
    const std::uint32_t bit = 1U << (index % 32);
    if (index >= check.header.element_count) {
      atomicOr(check.faults, kEntryOutOfRange);
    } else if ((atomicOr(seen + index / 32, bit) & bit) != 0) {
      atomicOr(check.faults, kEntryRepeated);
    }
  }

  CheckEntries check;
  std::uint32_t* seen;
};

template <class T>
struct DecodeEntriesTask {
  std::size_t blocks() const { return Grid::over(decode.header.entry_count).blocks; }

  __device__ void run(unsigned block) const {
    if (thread_in(block) >= decode.header.entry_count) return;
    const std::int32_t entry = decode.code[CodeHeader::kWords + thread_in(block)];
    T& element = reinterpret_cast<T*>(decode.target)[index_of_entry(entry)];
    element = threshold.add(element, mark_of_entry(entry));
  }

  DecodeThreshold decode;
  Threshold<T> threshold{decode.header.threshold};
};

template <class Task, class Kind>
void start_each(const Queue& queue, const Batch<Kind>& batch) {
  std::vector<Task> tasks;
  for (const Kind& command : batch.commands) tasks.push_back({command});
  start_tasks(queue, tasks);
}

template <template <class> class Task, class Kind>
void start_typed(const Queue& queue, const Batch<Kind>& batch) {
  visit_float(batch.commands.front().dtype,
              [&]<class T>(std::type_identity<T>) { start_each<Task<T>>(queue, batch); });
}

}  // namespace

void launch(const Queue& queue, const Batch<EncodeBitmap>& batch) {
  start_typed<EncodeBitmapTask>(queue, batch);
}

void launch(const Queue& queue, const Batch<DecodeBitmap>& batch) {
  start_typed<DecodeBitmapTask>(queue, batch);
}

void launch(const Queue& queue, const Batch<SelectEntries>& batch) {
  start_typed<SelectTask>(queue, batch);
}

void launch(const Queue& queue, const Batch<EncodeThreshold>& batch) {
  start_each<ListTask>(queue, batch);
  start_typed<SendTask>(queue, batch);
}

std::size_t scratch_bytes(const CheckEntries& check) { return check.seen_bytes(); }

void launch(const Queue& queue, const Batch<CheckEntries>& batch) {
  std::vector<ClearTask> clearings;
  std::vector<CheckTask> checks;
  std::size_t size = 0;
  for (const CheckEntries& command : batch.commands) {
    clearings.push_back({command.faults});
    checks.push_back({command, reinterpret_cast<std::uint32_t*>(queue.scratch + size)});
    size += command.seen_bytes();
  }
  check(cudaMemsetAsync(queue.scratch, 0, size, queue.stream), "clear memory");
  start_tasks(queue, clearings);
  start_tasks(queue, checks);
}

void launch(const Queue& queue, const Batch<DecodeThreshold>& batch) {
  start_typed<DecodeEntriesTask>(queue, batch);
}

}  // namespace tensorhold::cuda
