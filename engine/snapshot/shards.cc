#include "engine/snapshot/shards.h"

#include <algorithm>
#include <map>
#include <optional>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/core/safetensors_header.h"
#include "engine/runtime/array_tape.h"
#include "engine/runtime/placement.h"
#include "engine/snapshot/checksum.h"

namespace tensorhold::snapshot {
namespace {

constexpr std::size_t kMinBytesAlone = 4 * kMiB;
constexpr std::size_t kMaxSharedBytes = 64 * kMiB;
constexpr std::size_t kMaxArraysInShard = 4096;

/// Data is summed and moved in pieces that stay in the cache.
constexpr std::size_t kPieceBytes = kMiB;

/// The one name that safetensors reserves gets a last '/', which no array's name has.
std::string key_of(const std::string& name) { return name == kMetadataKey ? name + '/' : name; }

/// Spilled arrays stay on the host, so that what fitted before fits again.
Placement placement_of(const Machine& machine, const SavedArray& saved, std::size_t size) {
  for (DeviceId device = 0; device < machine.device_count(); ++device) {
    if (machine.name(device) != saved.device) continue;
    const bool stays_spilled = saved.is_spilled && size <= machine.memory(kHostId).room();
    return stays_spilled ? Placement::spilled_from(device) : Placement{device};
  }
  return {};
}

/// Reads a shard from its start to its end, and sums it.
class ShardReader {
 public:
  ShardReader(File file, const Shard& shard) : file_(std::move(file)), shard_(shard) {
    if (const std::size_t size = file_.stamp().size_bytes; size != shard.size_bytes)
      reject("it has {} bytes, and should have {}", size, shard.size_bytes);
  }

  /// Checked against the size of the file, so that a damaged one cannot ask for much memory.
  SafetensorsHeader read_header() {
    const std::size_t size = parse_safetensors_length(read_text(kLengthBytes));
    SafetensorsHeader header = parse_safetensors_header(read_text(size));
    if (bytes_in(header.arrays) != left_) reject("its header does not describe its data");
    return header;
  }

  /// With no tape, the bytes are only summed.
  void read_data(std::size_t size, const ArrayTape* tape) {
    for (std::size_t offset = 0; offset < size; offset += piece_.size()) {
      piece_.resize(std::min(size - offset, kPieceBytes));
      read(piece_);
      if (tape != nullptr) tape->write(offset, ReadableTape(piece_));
    }
  }

  void finish() const {
    if (checksum_.text() != shard_.checksum) reject("its checksum is wrong");
  }

 private:
  std::string read_text(std::size_t size) {
    if (size > left_) reject("it is cut short inside its header");
    std::string text(size, '\0');
    read(std::as_writable_bytes(std::span(text)));
    return text;
  }

  void read(WritableBytes bytes) {
    file_.read(bytes);
    checksum_.add(bytes);
    left_ -= bytes.size();
  }

  File file_;
  const Shard& shard_;
  std::size_t left_ = shard_.size_bytes;
  Checksum checksum_;
  std::vector<std::byte> piece_;
};

}  // namespace

std::vector<std::vector<Entry>> divide_into_shards(std::vector<Entry> entries) {
  std::vector<std::vector<Entry>> shards;
  std::vector<Entry> shared;
  std::size_t shared_bytes = 0;
  for (Entry& entry : entries) {
    const std::size_t size = entry.second.array.type.size_bytes();
    if (size >= kMinBytesAlone) {
      shards.emplace_back().push_back(std::move(entry));
      continue;
    }
    if (shared.size() == kMaxArraysInShard || shared_bytes + size > kMaxSharedBytes) {
      shards.push_back(std::exchange(shared, {}));
      shared_bytes = 0;
    }
    shared.push_back(std::move(entry));
    shared_bytes += size;
  }
  if (!shared.empty()) shards.push_back(std::move(shared));
  return shards;
}

std::size_t bytes_in_shard(const Entry& entry) {
  constexpr std::size_t kFixedBytes = 96;
  constexpr std::size_t kBytesForEachAxis = 4;
  const ArrayType& type = entry.second.array.type;
  return type.size_bytes() + entry.first.size() + kFixedBytes +
         (type.shape().size() * kBytesForEachAxis);
}

SavedArray describe(const Machine& machine, const WallClock& clock, const Entry& entry) {
  const auto& [name, stored] = entry;
  const Buffer& buffer = *stored.array.buffer;
  return {name, stored.version, machine.name(buffer.home()),
          stored.tenure.expires() ? std::optional(clock.to_wall_time(stored.tenure.expiry))
                                  : std::nullopt,
          buffer.spilled_from != nullptr};
}

Shard write_shard(const Folder& folder, Machine& machine, const WallClock& clock,
                  std::vector<Entry> entries) {
  // With the widest dtypes first, every array is aligned for those who map the file.
  std::ranges::stable_sort(entries, std::greater{}, [](const Entry& entry) {
    return size_of(entry.second.array.type.dtype());
  });
  Shard shard{new_shard_name()};
  SafetensorsHeader header;
  std::vector<DeviceArray> arrays;
  for (Entry& entry : entries) {
    shard.arrays.push_back(describe(machine, clock, entry));
    header.arrays.push_back({key_of(entry.first), entry.second.array.type});
    arrays.push_back(std::move(entry.second.array));
  }

  const File file = folder.create(shard.file);
  Checksum checksum;
  const auto write = [&](Bytes bytes) {
    checksum.add(bytes);
    file.write(bytes);
    shard.size_bytes += bytes.size();
  };
  const std::string start = format_safetensors_header(header);
  write(std::as_bytes(std::span(start)));
  {
    // The arrays are free again before the wait for the disk.
    const ArrayTape tape(machine, std::move(arrays));
    std::vector<std::byte> piece;
    for (std::size_t offset = 0; offset < tape.size(); offset += piece.size()) {
      piece.resize(std::min(tape.size() - offset, kPieceBytes));
      tape.read(offset, piece);
      write(piece);
    }
  }
  file.sync();
  shard.checksum = checksum.text();
  return shard;
}

std::vector<Entry> read_shard(const Folder& folder, Machine& machine, const WallClock& clock,
                              const Shard& shard) {
  if (!folder.stamp(shard.file)) reject("it is missing");
  ShardReader reader(folder.open(shard.file), shard);
  std::map<std::string, const SavedArray*> unread;
  for (const SavedArray& saved : shard.arrays) unread.emplace(key_of(saved.name), &saved);

  std::vector<Entry> entries;
  const SafetensorsHeader header = reader.read_header();
  for (const ArraySpec& spec : header.arrays) {
    const auto listed = unread.extract(spec.name);
    const SavedArray* saved = listed ? listed.mapped() : nullptr;
    Tenure tenure;
    if (saved != nullptr && saved->expiry) tenure.expiry = clock.from_wall_time(*saved->expiry);
    if (saved == nullptr || tenure.expiry <= clock.now()) {
      reader.read_data(spec.type.size_bytes(), nullptr);
      continue;
    }
    const Placement placement = placement_of(machine, *saved, spec.type.size_bytes());
    const ArrayTape tape(machine, {allocate(machine, spec.type, placement)});
    reader.read_data(tape.size(), &tape);
    entries.emplace_back(saved->name, StoredArray{tape.arrays().front(), saved->version, tenure});
  }
  reader.finish();
  if (!unread.empty()) reject("it has no array {}", quote(unread.begin()->second->name));
  return entries;
}

}  // namespace tensorhold::snapshot
