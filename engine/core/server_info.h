// A server as it describes itself. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensorhold {

/// The release that this library belongs to.
std::string_view release_version();

struct DeviceInfo {
  std::string name;
  std::string description;
  std::size_t memory_used_bytes = 0;
  std::size_t memory_limit_bytes = 0;
};

/// The values are those of the wire contract.
enum class LinkState : std::uint8_t { kWorking = 1, kAbsent, kDisabled, kFaulty };

std::string_view to_string(LinkState state);

struct LinkInfo {
  std::string device;
  std::string peer;
  LinkState state;
};

struct ServerInfo {
  std::string version;
  std::vector<DeviceInfo> devices;
  std::vector<LinkInfo> links;
  std::size_t array_count = 0;
  /// What the caller's token allows.
  bool read_only = false;
  std::string prefix{};
};

struct SnapshotInfo {
  std::uint64_t version = 0;
  std::size_t array_count = 0;
  std::size_t size_bytes = 0;
  std::size_t written_array_count = 0;
  std::size_t written_bytes = 0;
};

}  // namespace tensorhold
