// Commands that move rows of bytes.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/result_writer.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kGrainBytes = 256 * kKiB;

/// Up to this size, a call to memcpy takes longer than the copy.
constexpr std::size_t kMaxShortBytes = 63;

/// Calls `visitor(copy)`, where `copy(to, from)` moves `size` bytes.
template <std::size_t kPiece = 32, class Visitor>
void with_copier(std::size_t size, const Visitor& visitor) {
  if (size > kMaxShortBytes) {
    visitor([size](std::byte* to, const std::byte* from) { std::memcpy(to, from, size); });
  } else if (size >= kPiece) {
    // The first piece and the last cover the row between them.
    visitor([last = size - kPiece](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, kPiece);
      std::memcpy(to + last, from + last, kPiece);
    });
  } else if constexpr (kPiece > 1) {
    with_copier<kPiece / 2>(size, visitor);
  }
}

void copy_rows(std::byte* to, std::size_t to_pitch, const std::byte* from, std::size_t from_pitch,
               std::size_t rows, std::size_t size) {
  with_copier(size, [=](auto copy) {
    for (std::size_t row = 0; row < rows; ++row)
      copy(to + (row * to_pitch), from + (row * from_pitch));
  });
}

/// The whole's rows, as many as fit, pass through a buffer in the cache.
constexpr std::size_t kBufferBytes = 16 * kKiB;

void join_narrow(Team& team, const Join& join, std::size_t pitch) {
  const std::size_t batch = kBufferBytes / pitch;
  team.for_ranges(join.rows, kGrainBytes / pitch, [&](std::size_t begin, std::size_t end) {
    const ResultWriter writer(join.rows * pitch, false);
    alignas(64) std::array<std::byte, kBufferBytes> buffer;
    for (std::size_t row = begin; row < end; row += batch) {
      const std::size_t rows = std::min(batch, end - row);
      std::byte* whole = join.whole + (row * pitch);
      std::size_t start = 0;
      for (const auto& [data, size] : join.parts) {
        if (join.direction == Join::Direction::kToWhole) {
          copy_rows(buffer.data() + start, pitch, data + (row * size), size, rows, size);
        } else {
          copy_rows(data + (row * size), size, whole + start, pitch, rows, size);
        }
        start += size;
      }
      if (join.direction == Join::Direction::kToWhole)
        writer.write(whole, buffer.data(), rows * pitch);
    }
  });
}

/// `ends` says where each part ends in a row of the whole.
void join_wide(Team& team, const Join& join, const std::vector<std::size_t>& ends) {
  const std::size_t pitch = ends.back();
  team.for_ranges(join.rows * pitch, kGrainBytes, [&](std::size_t at, std::size_t end) {
    const ResultWriter writer(join.rows * pitch, false);
    std::size_t row = at / pitch;
    std::size_t part = std::ranges::upper_bound(ends, at % pitch) - ends.begin();
    while (at < end) {
      const auto& [data, row_bytes] = join.parts[part];
      const std::size_t left = (row * pitch) + ends[part] - at;
      const std::size_t size = std::min(left, end - at);
      std::byte* piece = data + ((row + 1) * row_bytes) - left;
      if (join.direction == Join::Direction::kToWhole) {
        writer.write(join.whole + at, piece, size);
      } else {
        writer.write(piece, join.whole + at, size);
      }
      at += size;
      if (++part == ends.size()) {
        part = 0;
        ++row;
      }
    }
  });
}

/// The sources of a Gather's rows, in order.
class RowCursor {
 public:
  RowCursor(const Gather& gather, std::size_t row)
      : gather_(gather), group_(row / gather.result_rows), place_(row % gather.result_rows) {}

  const std::byte* next() {
    const std::int64_t index =
        gather_.indices[(gather_.has_own_indices ? group_ * gather_.result_rows : 0) + place_];
    const std::size_t row = ((group_ + (index < 0 ? 1 : 0)) * gather_.source_rows) + index;
    if (++place_ == gather_.result_rows) {
      place_ = 0;
      ++group_;
    }
    return gather_.source + (row * gather_.row_bytes);
  }

 private:
  Gather gather_;
  std::size_t group_;
  std::size_t place_;
};

}  // namespace

void run(const Processor& processor, const Join& join) {
  std::vector<std::size_t> ends;
  ends.reserve(join.parts.size());
  for (const Join::Part& part : join.parts)
    ends.push_back((ends.empty() ? 0 : ends.back()) + part.row_bytes);
  if (ends.back() <= kBufferBytes / 4) return join_narrow(processor.team, join, ends.back());
  join_wide(processor.team, join, ends);
}

void run(const Processor& processor, const Gather& gather) {
  const std::size_t rows = gather.groups * gather.result_rows;
  const std::size_t size = gather.row_bytes;
  if (size <= kMaxShortBytes) {
    return processor.team.for_ranges(rows, 16 * kKiB, [&](std::size_t begin, std::size_t end) {
      with_copier(size, [&](auto copy) {
        RowCursor sources(gather, begin);
        for (std::size_t row = begin; row < end; ++row)
          copy(gather.destination + (row * size), sources.next());
      });
    });
  }
  processor.team.for_ranges(rows * size, kGrainBytes, [&](std::size_t at, std::size_t end) {
    const ResultWriter writer(rows * size, false);
    RowCursor sources(gather, at / size);
    const std::byte* next = sources.next() + (at % size);
    for (std::size_t left = size - (at % size); at < end; at += std::exchange(left, size)) {
      const std::byte* source = next;
      if (at + left < end) {
        // The processor cannot guess where the next row starts.
        next = sources.next();
        for (std::size_t i = 0; i < std::min(size, kKiB); i += 64) __builtin_prefetch(next + i);
      }
      writer.write(gather.destination + at, source, std::min(left, end - at));
    }
  });
}

void run(const Processor& processor, const Permute& permute) {
  processor.team.for_ranges(permute.permutation.count(), 4 * kKiB,
                            [&](std::size_t begin, std::size_t end) {
                              const Permutation permutation = permute.permutation;
                              auto* places = reinterpret_cast<std::uint64_t*>(permute.destination);
                              vectorized(processor.simd, [=] {
                                TENSORHOLD_INDEPENDENT
                                for (std::size_t i = begin; i < end; ++i)
                                  places[i] = permutation.encipher(i);
                              });
                              for (std::size_t i = begin; i < end; ++i)
                                places[i] = permutation.walk_into_range(places[i]);
                            });
}

}  // namespace tensorhold::cpu
