#include "engine/runtime/array_cursor.h"

#include <algorithm>
#include <utility>

#include "engine/runtime/sweep.h"

namespace tensorhold {
namespace {

/// From this many arrays on, one kernel moves them sooner than a copy for each.
constexpr std::size_t kMinPartsToJoin = 4;

}  // namespace

ArrayCursor::ArrayCursor(std::vector<DeviceArray> arrays) : arrays_(std::move(arrays)) {
  for (const DeviceArray& array : arrays_) remaining_ += array.type.size_bytes();
}

ArrayCursor::Stretch ArrayCursor::advance(std::size_t most) {
  Stretch stretch{};
  while (stretch.size_bytes < most) {
    const DeviceArray& array = arrays_.at(index_);
    const std::size_t size = std::min(most - stretch.size_bytes, array.type.size_bytes() - offset_);
    if (size == 0) {
      ++index_;
      offset_ = 0;
      continue;
    }
    if (!stretch.parts.empty() && array.device() != stretch.device) break;
    stretch.device = array.device();
    stretch.parts.push_back({array.data() + offset_, size});
    stretch.size_bytes += size;
    offset_ += size;
  }
  remaining_ -= stretch.size_bytes;
  return stretch;
}

void ArrayCursor::write(Machine& machine, std::span<const std::byte> bytes) {
  Schedule schedule(machine);
  RouteLog unreported;
  while (!bytes.empty()) {
    auto [device, parts, size] =
        advance(std::min(bytes.size(), machine.options().staging_slot_bytes));
    const std::byte* from = std::exchange(bytes, bytes.subspan(size)).data();
    if (device != kHostId && parts.size() >= kMinPartsToJoin) {
      std::byte* staged = schedule.staging_slot(0, size);
      schedule.append(kHostId, Copy{from, staged, size});
      schedule.append(device, Join{Join::Direction::kToParts, 1, staged, std::move(parts)});
    } else {
      for (const auto [to, length] : parts) {
        schedule_copy(schedule, {kHostId, std::exchange(from, from + length)}, {device, to}, length,
                      unreported);
      }
    }
  }
  schedule.run();
}

void ArrayCursor::read(Machine& machine, std::span<std::byte> bytes) {
  Schedule schedule(machine);
  RouteLog unreported;
  while (!bytes.empty()) {
    auto [device, parts, size] =
        advance(std::min(bytes.size(), machine.options().staging_slot_bytes));
    std::byte* to = std::exchange(bytes, bytes.subspan(size)).data();
    if (device != kHostId && parts.size() >= kMinPartsToJoin) {
      std::byte* staged = schedule.staging_slot(0, size);
      schedule.append(device, Join{Join::Direction::kToWhole, 1, staged, std::move(parts)});
      schedule.append(kHostId, Copy{staged, to, size});
    } else {
      for (const auto [from, length] : parts) {
        schedule_copy(schedule, {device, from}, {kHostId, std::exchange(to, to + length)}, length,
                      unreported);
      }
    }
  }
  schedule.run();
}

}  // namespace tensorhold
