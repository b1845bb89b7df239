#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "engine/core/tape.h"
#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"

namespace tensorhold {

/// The bytes of arrays on any devices, as if they lay end to end. Each call waits for the devices,
/// and its range must lie within the tape. Threads may work on ranges that do not overlap.
class ArrayTape {
 public:
  ArrayTape(Machine& machine, std::vector<DeviceArray> arrays);

  Machine& machine() const { return *machine_; }

  /// That of the first array, or else the host.
  DeviceId device() const { return arrays_.empty() ? kHostId : arrays_.front().device(); }

  const std::vector<DeviceArray>& arrays() const { return arrays_; }
  std::size_t size() const { return tape_.size(); }

  // For ordinary memory, which a GPU reaches through staging memory.
  void write(std::size_t offset, const ReadableTape& from) const;
  void read(std::size_t offset, WritableBytes to) const;

  /// The half of a write that never waits, for the thread that has the bytes in its cache. It
  /// returns them in staging memory, for `write_pinned`; or a null block, if they have reached
  /// arrays on the host; or nothing, if it would have had to wait.
  std::optional<Block> try_stage(std::size_t offset, const ReadableTape& from) const;

  /// Writes some bytes at the start of a tape, without blocking, and returns how many.
  using Source = std::function<std::size_t(const WritableTape&)>;

  /// A write with no copy: the source gets the arrays themselves if they are on the host, and else
  /// staging memory. Returns how much of the start of the range it has filled.
  std::size_t fill(ByteRange range, const Source& source) const;

  // For memory that the machine has pinned, which a GPU reaches directly.
  void write_pinned(std::size_t offset, WritableBytes from) const;
  void read_pinned(std::size_t offset, WritableBytes to) const;

  /// A range where the host can read it: in the arrays themselves, or else in staging memory.
  std::vector<Loan> lend(ByteRange range) const;

 private:
  /// Neighbouring bytes on one device.
  struct Stretch {
    DeviceId device;
    /// Counted from the start of the range that was asked for.
    ByteRange range;
    std::vector<Join::Part> parts{};
    /// The array of each part.
    std::vector<const DeviceArray*> arrays{};
  };

  std::vector<Stretch> stretches(ByteRange range, std::size_t most_bytes) const;
  std::vector<Stretch> stretches_to_stage(ByteRange range) const;
  void move_pinned(std::size_t offset, WritableBytes pinned, Join::Direction direction) const;
  void move(const Stretch& stretch, std::byte* memory, Join::Direction direction) const;
  Block staging_for(const Stretch& stretch) const;
  bool is_on_host(ByteRange range) const;

  Machine* machine_;
  std::vector<DeviceArray> arrays_;
  /// Of addresses on the devices.
  WritableTape tape_;
};

}  // namespace tensorhold
