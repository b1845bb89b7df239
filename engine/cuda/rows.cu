// Commands that move rows of bytes, in the widest units that all their addresses allow.
// Neighbouring threads take neighbouring units of the one large array, however short the rows are.
#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "engine/cuda/tasks.cuh"

namespace tensorhold::cuda {
namespace {

template <class Unit>
constexpr unsigned kUnitsInFlight = sizeof(Unit) == 16 ? 4 : 8;

/// `offsets` is all the addresses and sizes, joined by "or".
template <class Visitor>
void visit_unit(std::uintptr_t offsets, const Visitor& visitor) {
  if (offsets % 16 == 0) return visitor(std::type_identity<uint4>{});
  visit_width(offsets & -offsets, visitor);
}

std::uintptr_t address(const std::byte* data) { return reinterpret_cast<std::uintptr_t>(data); }

/// `start` is where it begins in a row of the whole. One more, after the last, marks the end.
struct PlacedPart {
  std::byte* data;
  std::uint64_t start;
};

struct JoinArguments {
  std::byte* whole;
  std::uint64_t count;
  Divisor pitch;
  bool is_to_whole;
  /// The threads of a block that work. If a row is short they cover whole rows, so that each of
  /// them stays with one part.
  unsigned threads;
  unsigned part_count;
};

template <class Unit>
__device__ void join_rows(const JoinArguments& args, const PlacedPart* parts, unsigned block) {
  if (threadIdx.x >= args.threads) return;
  constexpr unsigned kUnits = kUnitsInFlight<Unit>;
  const std::uint64_t first = std::uint64_t{block} * kUnits * args.threads + threadIdx.x;
  const std::uint64_t pitch = args.pitch.value();
  std::uint64_t row = first;
  std::uint64_t column = args.pitch.split(row);
  const bool is_short = pitch <= args.threads;
  const unsigned rows_in_step = is_short ? args.threads / static_cast<unsigned>(pitch) : 0;

  Unit* in_part[kUnits];
  PlacedPart part{nullptr, 0};
  std::uint64_t end = 0;
#pragma unroll
  for (Unit*& place : in_part) {
    if (column < part.start || column >= end) {
      unsigned low = 0;
#pragma unroll 1
      for (unsigned size = args.part_count; size > 1; size -= size / 2) {
        if (parts[low + size / 2].start <= column) low += size / 2;
      }
      part = parts[low];
      end = parts[low + 1].start;
    }
    place = reinterpret_cast<Unit*>(part.data) + row * (end - part.start) + (column - part.start);
    row += rows_in_step;
    column += is_short ? 0 : args.threads;
    if (column >= pitch) {
      column -= pitch;
      ++row;
    }
  }

  Unit* in_whole = reinterpret_cast<Unit*>(args.whole) + first;
  const auto is_inside = [&](unsigned k) { return first + k * args.threads < args.count; };
  Unit units[kUnits];
#pragma unroll
  for (unsigned k = 0; k < kUnits; ++k) {
    if (is_inside(k)) units[k] = *(args.is_to_whole ? in_part[k] : in_whole + k * args.threads);
  }
#pragma unroll
  for (unsigned k = 0; k < kUnits; ++k) {
    if (is_inside(k)) *(args.is_to_whole ? in_whole + k * args.threads : in_part[k]) = units[k];
  }
}

constexpr unsigned kInlineParts = 33;

/// Parts is an array of PlacedPart, or the address of one in GPU memory.
template <class Unit, class Parts>
struct JoinTask {
  std::size_t blocks() const { return divide_up(args.count, args.threads * kUnitsInFlight<Unit>); }
  __device__ void run(unsigned block) const { join_rows<Unit>(args, parts, block); }

  JoinArguments args;
  Parts parts;
};

/// All the addresses and sizes, joined by "or".
std::uintptr_t offsets_of(const Join& join) {
  std::uintptr_t offsets = address(join.whole);
  for (const Join::Part& part : join.parts) offsets |= address(part.data) | part.row_bytes;
  return offsets;
}

/// Appends the parts to `parts`.
JoinArguments place_parts(const Join& join, std::size_t unit, std::vector<PlacedPart>& parts) {
  std::uint64_t pitch = 0;
  for (const Join::Part& part : join.parts) {
    parts.push_back({part.data, pitch});
    pitch += part.row_bytes / unit;
  }
  parts.push_back({nullptr, pitch});
  const auto threads =
      static_cast<unsigned>(kBlockThreads - (pitch < kBlockThreads ? kBlockThreads % pitch : 0));
  return {join.whole,     join.rows * pitch,
          Divisor(pitch), join.direction == Join::Direction::kToWhole,
          threads,        static_cast<unsigned>(join.parts.size())};
}

template <class Unit>
void launch_joins(const Queue& queue, const std::vector<const Join*>& joins) {
  std::vector<PlacedPart> parts;
  std::vector<JoinTask<Unit, const PlacedPart*>> tasks;
  for (const Join* join : joins)
    tasks.push_back({place_parts(*join, sizeof(Unit), parts), nullptr});
  if (tasks.size() == 1 && parts.size() <= kInlineParts) {
    JoinTask<Unit, PlacedPart[kInlineParts]> task{tasks.front().args, {}};
    std::copy(parts.begin(), parts.end(), task.parts);
    return start(queue, run_task<decltype(task)>, {task.blocks(), task.args.threads}, task);
  }
  const DeviceTable<PlacedPart> table(queue, parts);
  const PlacedPart* next = table.data();
  for (auto& task : tasks) task.parts = std::exchange(next, next + task.args.part_count + 1);
  start_listed(queue, tasks);
}

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    gather_rows(const Gather gather, const std::uint64_t count, const Divisor pitch,
                const Divisor rows) {
  constexpr unsigned kUnits = kUnitsInFlight<Unit>;
  const std::uint64_t first = std::uint64_t{blockIdx.x} * kUnits * kBlockThreads + threadIdx.x;
  std::uint64_t sources[kUnits];
#pragma unroll
  for (unsigned k = 0; k < kUnits; ++k) {
    std::uint64_t row = std::min(first + k * kBlockThreads, count - 1);
    const std::uint64_t column = pitch.split(row);
    std::uint64_t group = row;
    const std::uint64_t place = rows.split(group);
    const std::int64_t index = gather.indices[gather.has_own_indices ? row : place];
    sources[k] =
        ((group + (index < 0 ? 1 : 0)) * gather.source_rows + index) * pitch.value() + column;
  }
  Unit units[kUnits];
#pragma unroll
  for (unsigned k = 0; k < kUnits; ++k)
    units[k] = reinterpret_cast<const Unit*>(gather.source)[sources[k]];
#pragma unroll
  for (unsigned k = 0; k < kUnits; ++k) {
    const std::uint64_t at = first + k * kBlockThreads;
    if (at < count) reinterpret_cast<Unit*>(gather.destination)[at] = units[k];
  }
}

__global__ void list_permutation(const __grid_constant__ Permute permute) {
  const Permutation& permutation = permute.permutation;
  const std::size_t place = thread_index();
  if (place >= permutation.count()) return;
  permute.destination[place] =
      static_cast<std::int64_t>(permutation.walk_into_range(permutation.encipher(place)));
}

}  // namespace

void launch(const Queue& queue, const Join& join) {
  visit_unit(offsets_of(join),
             [&]<class Unit>(std::type_identity<Unit>) { launch_joins<Unit>(queue, {&join}); });
}

void launch(const Queue& queue, const Batch<Join>& batch) {
  std::map<std::uintptr_t, std::vector<const Join*>> by_unit;
  for (const Join& join : batch.commands) {
    const std::uintptr_t offsets = offsets_of(join) | sizeof(uint4);
    by_unit[offsets & -offsets].push_back(&join);
  }
  for (const auto& entry : by_unit) {
    visit_unit(entry.first, [&]<class Unit>(std::type_identity<Unit>) {
      launch_joins<Unit>(queue, entry.second);
    });
  }
}

void launch(const Queue& queue, const Gather& gather) {
  visit_unit(address(gather.source) | address(gather.destination) | gather.row_bytes,
             [&]<class Unit>(std::type_identity<Unit>) {
               const std::uint64_t pitch = gather.row_bytes / sizeof(Unit);
               const std::uint64_t count = gather.groups * gather.result_rows * pitch;
               start(queue, gather_rows<Unit>, Grid::over(divide_up(count, kUnitsInFlight<Unit>)),
                     gather, count, Divisor(pitch), Divisor(gather.result_rows));
             });
}

void launch(const Queue& queue, const Permute& permute) {
  start(queue, list_permutation, Grid::over(permute.permutation.count()), permute);
}

}  // namespace tensorhold::cuda
