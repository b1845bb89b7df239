// Moving arrays between devices and the safetensors files of a snapshot.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"
#include "engine/snapshot/folder.h"
#include "engine/snapshot/manifest.h"

namespace tensorhold::snapshot {

using Entry = std::pair<std::string, StoredArray>;

/// Divides arrays into the contents of shards. A large array has one to itself, so that it is
/// written again only when it changes.
std::vector<std::vector<Entry>> divide_into_shards(std::vector<Entry> entries);

/// About what an array takes in a shard, with its part of the header.
std::size_t bytes_in_shard(const Entry& entry);

/// What the manifest says of an array.
SavedArray describe(const Machine& machine, const WallClock& clock, const Entry& entry);

/// Makes a new file, and syncs it.
Shard write_shard(const Folder& folder, Machine& machine, const WallClock& clock,
                  std::vector<Entry> entries);

/// The arrays that the manifest lists and that have not expired, each where it was if that is
/// there and has room. Refuses a damaged file, and speaks of it as "it".
std::vector<Entry> read_shard(const Folder& folder, Machine& machine, const WallClock& clock,
                              const Shard& shard);

}  // namespace tensorhold::snapshot
