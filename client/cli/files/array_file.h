// Files of arrays, whatever their format. Data streams through, and is never held whole.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/safetensors_header.h"
#include "tensorhold/client.h"

namespace tensorhold::cli {

struct FileArray {
  /// With its name in the file, which is empty in a file of one array.
  ArraySpec spec;
  /// Starts reading its data from the beginning.
  std::function<ByteReader()> open;
  bool is_big_endian = false;
};

struct ArrayFile {
  std::string path{};
  /// At least one, in the order that is quickest to read.
  std::vector<FileArray> arrays{};
  Metadata metadata{};
  /// False for a .npy file.
  bool is_group = true;
};

/// Goes by the content, and not the name. A folder stands for the safetensors model in it.
ArrayFile open_array_file(const std::string& path);

/// The little-endian data of a file's arrays, end to end. The file must outlive it.
ByteSource data_of(const ArrayFile& file);

struct SaveOptions {
  std::string path{};
  /// For .npz.
  bool compresses = false;
  /// For safetensors.
  Metadata metadata{};
  /// For an index of safetensors: the most that a shard takes, unless it has one array.
  std::optional<std::size_t> shard_bytes{};
};

/// Writes row-major arrays whose data `read` gives in their order. Whatever was at the path stays
/// until the new file is complete.
using Saver = void (*)(const SaveOptions& options, std::span<const ArraySpec> arrays,
                       const ByteReader& read);

/// Goes by the end of the path. Refuses a missing folder, an option that the format has no use for,
/// and a format that cannot hold a group, if there is one.
Saver saver_for(const SaveOptions& options, bool is_group);

}  // namespace tensorhold::cli
