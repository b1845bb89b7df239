// Commands that move rows of bytes, in the widest units that all their addresses allow.
// Neighbouring threads take neighbouring units of the one large array, however short the rows are.
#include <algorithm>
#include <optional>
#include <vector>

#include "engine/cuda/device_table.h"
#include "engine/cuda/grid.cuh"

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

struct JoinArguments {
  /// `start` is where it begins in a row of the whole. One more, after the last, marks the end.
  struct Part {
    std::byte* data;
    std::uint64_t start;
  };

  static constexpr unsigned kInlineParts = 33;

  std::byte* whole;
  std::uint64_t count;
  Divisor pitch;
  bool is_to_whole;
  /// The threads of a block that work. If a row is short they cover whole rows, so that each of
  /// them stays with one part.
  unsigned threads;
  unsigned part_count;
  const Part* listed_parts;
  Part inline_parts[kInlineParts];
};

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    join_rows(const __grid_constant__ JoinArguments args) {
  constexpr unsigned kUnits = kUnitsInFlight<Unit>;
  const JoinArguments::Part* parts =
      args.listed_parts != nullptr ? args.listed_parts : args.inline_parts;
  const std::uint64_t first = std::uint64_t{blockIdx.x} * kUnits * args.threads + threadIdx.x;
  const std::uint64_t pitch = args.pitch.value();
  std::uint64_t row = first;
  std::uint64_t column = args.pitch.split(row);
  const bool is_short = pitch <= args.threads;
  const unsigned rows_in_step = is_short ? args.threads / static_cast<unsigned>(pitch) : 0;

  Unit* in_part[kUnits];
  JoinArguments::Part part{nullptr, 0};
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
  std::uintptr_t offsets = address(join.whole);
  for (const Join::Part& part : join.parts) offsets |= address(part.data) | part.row_bytes;

  visit_unit(offsets, [&]<class Unit>(std::type_identity<Unit>) {
    std::vector<JoinArguments::Part> parts;
    parts.reserve(join.parts.size() + 1);
    std::uint64_t pitch = 0;
    for (const Join::Part& part : join.parts) {
      parts.push_back({part.data, pitch});
      pitch += part.row_bytes / sizeof(Unit);
    }
    parts.push_back({nullptr, pitch});

    const auto threads =
        static_cast<unsigned>(kBlockThreads - (pitch < kBlockThreads ? kBlockThreads % pitch : 0));
    JoinArguments args{join.whole,     join.rows * pitch,
                       Divisor(pitch), join.direction == Join::Direction::kToWhole,
                       threads,        static_cast<unsigned>(join.parts.size()),
                       nullptr,        {}};
    std::optional<DeviceTable<JoinArguments::Part>> table;
    if (parts.size() <= JoinArguments::kInlineParts) {
      std::copy(parts.begin(), parts.end(), args.inline_parts);
    } else {
      args.listed_parts = table.emplace(queue, parts).data();
    }
    start(queue, join_rows<Unit>, {divide_up(args.count, threads * kUnitsInFlight<Unit>), threads},
          args);
  });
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
