// The header of a safetensors file: an 8-byte length, and then that much JSON.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/array.h"

namespace tensorhold {

using Metadata = std::map<std::string, std::string>;

/// The one name that no array in a file can have.
inline constexpr const char* kMetadataKey = "__metadata__";

inline constexpr std::size_t kLengthBytes = 8;

/// The format's own limit.
inline constexpr std::size_t kMaxJsonBytes = 100'000'000;

struct SafetensorsHeader {
  /// In the order of their data, which has no gaps.
  std::vector<ArraySpec> arrays;
  Metadata metadata;
};

/// The size of the JSON, from the start of a file. Refuses one that is over the limit.
std::size_t parse_safetensors_length(std::string_view start);

SafetensorsHeader parse_safetensors_header(std::string_view json);

/// With its length, and padded so that the data starts at a multiple of 8.
std::string format_safetensors_header(const SafetensorsHeader& header);

/// From the names of a sharded model's arrays to those of their files.
using WeightMap = std::map<std::string, std::string>;

WeightMap parse_safetensors_index(std::string_view json);
std::string format_safetensors_index(const WeightMap& files, std::size_t total_bytes);

}  // namespace tensorhold
