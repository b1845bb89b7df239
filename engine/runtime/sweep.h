// Running one pass over arrays that may lie on any devices.
//
// A worker addresses its own memory and that of linked peers directly. Any other operand passes
// through pinned host memory a piece at a time: its holder copies the piece there, or from there,
// and the worker's kernel addresses it in place. With two staging slots for each worker, copying
// one piece overlaps with computing the next.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "engine/runtime/route_log.h"
#include "engine/runtime/schedule.h"
#include "engine/runtime/shares.h"

namespace tensorhold {

/// Consecutive elements in the memory of one device.
template <class Byte>
struct Region {
  DeviceId device;
  Byte* data;
  std::size_t element_size = 1;

  Byte* at(std::size_t element) const { return data + (element * element_size); }
};

using Source = Region<const std::byte>;
using Destination = Region<std::byte>;

/// Work in which element i of the result depends on element i of each source alone.
struct Sweep {
  /// Makes the command for `count` elements, given addresses that its device can reach: one for
  /// each source, and at most one for each destination.
  using MakeCommand =
      std::function<Command(std::size_t count, std::span<const std::byte* const> sources,
                            std::span<std::byte* const> destinations)>;

  std::vector<Source> sources;
  /// Each receives the same result.
  std::vector<Destination> destinations;
  MakeCommand command;
};

/// Adds a sweep after everything in `schedule`, with each share computed by its worker.
void schedule_sweep(Schedule& schedule, const Sweep& sweep, std::span<const Share> shares,
                    RouteLog& log);

/// Adds a copy after everything in `schedule`, made by the destination's device.
void schedule_copy(Schedule& schedule, Source from, Destination to, std::size_t size_bytes,
                   RouteLog& log);

}  // namespace tensorhold
