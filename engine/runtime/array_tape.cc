#include "engine/runtime/array_tape.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "engine/runtime/schedule.h"

namespace tensorhold {
namespace {

constexpr auto kToArrays = Join::Direction::kToParts;
constexpr auto kFromArrays = Join::Direction::kToWhole;

/// For this many parts, if they are this small on average, one kernel is sooner than a copy each.
constexpr std::size_t kMinPartsToJoin = 4;
constexpr std::size_t kMaxPartBytesToJoin = 128 * kKiB;

/// Blocks come in few sizes, so that the pool has them cached.
std::size_t block_size_for(std::size_t size) { return std::bit_ceil(std::max(size, 64 * kKiB)); }

}  // namespace

ArrayTape::ArrayTape(Machine& machine, std::vector<DeviceArray> arrays)
    : machine_(&machine), arrays_(std::move(arrays)) {
  for (const DeviceArray& array : arrays_) tape_.append({array.data(), array.type.size_bytes()});
}

std::vector<ArrayTape::Stretch> ArrayTape::stretches(ByteRange range,
                                                     std::size_t most_bytes) const {
  std::vector<Stretch> found;
  tape_.for_each(range, [&](std::size_t index, WritableBytes run) {
    const DeviceArray& array = arrays_[index];
    while (!run.empty()) {
      if (found.empty() || found.back().device != array.device() ||
          found.back().range.size == most_bytes) {
        found.push_back({array.device(), {found.empty() ? 0 : found.back().range.end(), 0}});
      }
      Stretch& stretch = found.back();
      const std::size_t length = std::min(run.size(), most_bytes - stretch.range.size);
      stretch.parts.push_back({std::exchange(run, run.subspan(length)).data(), length});
      stretch.arrays.push_back(&array);
      stretch.range.size += length;
    }
  });
  return found;
}

std::vector<ArrayTape::Stretch> ArrayTape::stretches_to_stage(ByteRange range) const {
  return stretches(range, machine_->options().staging_slot_bytes);
}

Block ArrayTape::staging_for(const Stretch& stretch) const {
  return machine_->staging().allocate(block_size_for(stretch.range.size));
}

bool ArrayTape::is_on_host(ByteRange range) const {
  bool is_all = true;
  tape_.for_each(range, [&](std::size_t index, WritableBytes /*run*/) {
    is_all = is_all && arrays_[index].device() == kHostId;
  });
  return is_all;
}

/// For a GPU, `memory` is pinned.
void ArrayTape::move(const Stretch& stretch, std::byte* memory, Join::Direction direction) const {
  const std::size_t count = stretch.parts.size();
  Schedule schedule(*machine_);
  if (stretch.device != kHostId) {
    machine_->activity().record_bytes(
        direction == kToArrays ? DataPath::kHostToDevice : DataPath::kDeviceToHost,
        stretch.range.size);
  }
  if (stretch.device != kHostId && count >= kMinPartsToJoin &&
      stretch.range.size / count <= kMaxPartBytesToJoin) {
    schedule.add({stretch.device}, Join{direction, 1, memory, stretch.parts});
    return schedule.run();
  }
  for (const auto [part, length] : stretch.parts) {
    std::byte* whole = std::exchange(memory, memory + length);
    const Copy copy =
        direction == kToArrays ? Copy{whole, part, length} : Copy{part, whole, length};
    if (stretch.device == kHostId) {
      // On this thread, since the host's team may be in the midst of a long op.
      std::memcpy(copy.destination, copy.source, length);
    } else {
      schedule.add({stretch.device, direction == kToArrays ? Role::kCopyIn : Role::kCopyOut}, copy);
    }
  }
  schedule.run();
}

void ArrayTape::write(std::size_t offset, const ReadableTape& from) const {
  for (const Stretch& stretch : stretches_to_stage({offset, from.size()})) {
    const std::size_t at = stretch.range.offset;
    if (stretch.device == kHostId) {
      tape_.copy_from(offset + at, from.cut(stretch.range));
    } else {
      const Block staged = staging_for(stretch);
      from.copy_to(at, {staged.get(), stretch.range.size});
      move(stretch, staged.get(), kToArrays);
    }
  }
}

std::optional<Block> ArrayTape::try_stage(std::size_t offset, const ReadableTape& from) const {
  if (from.size() > machine_->options().staging_slot_bytes) return std::nullopt;
  if (is_on_host({offset, from.size()})) {
    tape_.copy_from(offset, from);
    return Block();
  }
  Block staged = machine_->staging().allocate_cached(block_size_for(from.size()));
  if (!staged) return std::nullopt;
  from.copy_to(0, {staged.get(), from.size()});
  return staged;
}

std::size_t ArrayTape::fill(ByteRange range, const Source& source) const {
  if (is_on_host(range)) return source(tape_.cut(range));
  const std::size_t room = std::min(range.size, machine_->options().staging_slot_bytes);
  const Block staged = machine_->staging().allocate(block_size_for(room));
  const std::size_t size = source(WritableTape({staged.get(), room}));
  write_pinned(range.offset, {staged.get(), size});
  return size;
}

void ArrayTape::read(std::size_t offset, WritableBytes to) const {
  for (const Stretch& stretch : stretches_to_stage({offset, to.size()})) {
    std::byte* destination = to.data() + stretch.range.offset;
    if (stretch.device == kHostId) {
      move(stretch, destination, kFromArrays);
    } else {
      const Block staged = staging_for(stretch);
      move(stretch, staged.get(), kFromArrays);
      std::memcpy(destination, staged.get(), stretch.range.size);
    }
  }
}

void ArrayTape::move_pinned(std::size_t offset, WritableBytes pinned,
                            Join::Direction direction) const {
  for (const Stretch& stretch :
       stretches({offset, pinned.size()}, std::numeric_limits<std::size_t>::max())) {
    move(stretch, pinned.data() + stretch.range.offset, direction);
  }
}

void ArrayTape::write_pinned(std::size_t offset, WritableBytes from) const {
  move_pinned(offset, from, kToArrays);
}

void ArrayTape::read_pinned(std::size_t offset, WritableBytes to) const {
  move_pinned(offset, to, kFromArrays);
}

std::vector<Loan> ArrayTape::lend(ByteRange range) const {
  std::vector<Loan> loans;
  for (const Stretch& stretch : stretches_to_stage(range)) {
    if (stretch.device == kHostId) {
      auto array = stretch.arrays.begin();
      for (const auto [part, length] : stretch.parts) {
        loans.push_back({{part, length}, (*array++)->buffer});
      }
    } else if (!machine_->is_short_of_staging()) {
      const std::shared_ptr<std::byte> staged = staging_for(stretch);
      move(stretch, staged.get(), kFromArrays);
      loans.push_back({{staged.get(), stretch.range.size}, staged});
    } else {
      // A stalled reader keeps its loan, and a crowd of them must leave staging memory to the rest.
      std::vector<std::byte> bytes(stretch.range.size);
      read(range.offset + stretch.range.offset, bytes);
      loans.push_back(Loan::of(std::move(bytes)));
    }
  }
  return loans;
}

}  // namespace tensorhold
