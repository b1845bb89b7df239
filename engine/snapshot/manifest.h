// The file that says what a snapshot holds. docs/snapshot-format.md describes it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/array.h"
#include "engine/runtime/receipts.h"
#include "engine/runtime/tenure.h"

namespace tensorhold::snapshot {

inline constexpr const char* kManifestName = "manifest.jsonl";

struct SavedArray {
  std::string name;
  Version version = 0;
  std::string device{};
  std::optional<WallTime> expiry{};
  /// Whether it was on the host, for lack of room on its device.
  bool is_spilled = false;

  bool operator==(const SavedArray&) const = default;
};

/// A safetensors file, which never changes. It may have more arrays than the snapshot does.
struct Shard {
  std::string file;
  std::size_t size_bytes = 0;
  std::string checksum{};
  std::vector<SavedArray> arrays{};

  bool operator==(const Shard&) const = default;
};

struct Manifest {
  Version version = 0;
  std::vector<Shard> shards{};
  Receipts receipts{};
};

/// A name that no shard has had. No part of it comes from a client.
std::string new_shard_name();
bool is_shard_name(std::string_view name);

std::string format_manifest(const Manifest& manifest);

/// Adds the last line, which has the checksum of the others.
std::string seal(std::string lines);

/// Refuses a damaged one, and speaks of it as "it". Throws kUnimplemented for a later format.
Manifest parse_manifest(std::string_view text);

}  // namespace tensorhold::snapshot
